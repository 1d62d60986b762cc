package table

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
)

// CSV reads the start of a delimited text file, and works out its dialect and header. open starts
// the file afresh. size may be 0 if it is unknown. hints are names that would mark a header.
func CSV(name string, open func() io.Reader, size int64, hints []string) (*Table, error) {
	t := &Table{Name: name}
	delimiter, firstLine, err := t.sniff(open, hints)
	if err != nil {
		return nil, err
	}
	t.Batches = func(yield func(*Batch, error) bool) {
		l, err := newLines(name, open())
		for err == nil && l.number < firstLine-1 {
			_, err = l.next()
		}
		s := newSplitter(delimiter)
		var text []byte
		for err == nil {
			var ends, numbers []int
			for text = text[:0]; err == nil && len(ends)*t.stride < batchValues && len(text) < 1<<20; {
				var line int
				if text, line, err = l.record(text, s); err == nil {
					ends, numbers = append(ends, len(text)), append(numbers, line)
				}
			}
			if len(ends) == 0 {
				break
			}
			b, records := t.newBatch(len(ends)), string(text)
			b.Done, b.Total = l.read, size
			b.place = func(row int) string { return fmt.Sprintf("%s, line %d", name, numbers[row]) }
			b.parse = func() error { return b.parseRecords(records, ends, delimiter) }
			if !yield(b, nil) {
				return
			}
		}
		if !errors.Is(err, io.EOF) {
			yield(nil, err)
		}
	}
	return t, nil
}

func (b *Batch) parseRecords(records string, ends []int, delimiter byte) error {
	s, start := newSplitter(delimiter), 0
	for row, end := range ends {
		record := records[start:end]
		if start = end; !strings.Contains(record, `"`) && b.parseUnquoted(row, record, delimiter) {
			continue
		}
		cells := s.split(record, b.Stride)
		if cells == nil {
			return fmt.Errorf("%s: a quote opens a cell and is not closed at the end of one", b.place(row))
		}
		if len(cells) < b.Stride || slices.ContainsFunc(cells[b.Stride:], filled) {
			return fmt.Errorf("%s: the table has %d columns, but this row has %d", b.place(row), b.Stride, len(cells))
		}
		for field, text := range cells[:b.Stride] {
			b.Numbers[row*b.Stride+field] = b.number(row, field, text)
		}
	}
	return nil
}

// parseUnquoted reads a record that only needs cutting at each delimiter, and reads whole numbers
// as it goes, which is three times as quick. It reports whether the number of cells was right.
func (b *Batch) parseUnquoted(row int, record string, delimiter byte) bool {
	numbers, at := b.Numbers[row*b.Stride:][:b.Stride], 0
	for field := range numbers {
		if at > len(record) {
			return false
		}
		start, whole := at, 0
		for ; at < len(record) && record[at]-'0' <= 9; at++ {
			whole = whole*10 + int(record[at]-'0')
		}
		ended := at == len(record) || record[at] == delimiter
		if digits := at - start; ended && (digits == 1 || digits > 1 && digits < 10 && record[start] != '0') {
			numbers[field] = float64(whole)
		} else {
			if rest := strings.IndexByte(record[at:], delimiter); rest >= 0 {
				at += rest
			} else {
				at = len(record)
			}
			numbers[field] = b.number(row, field, record[start:at])
		}
		at++
	}
	return at > len(record)
}

func filled(text string) bool { return strings.TrimSpace(text) != "" }
