package table

import (
	"errors"
	"fmt"
	"io"
	"math"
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
		if start = end; b.parsePlain(row, record, delimiter) {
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

// parsePlain reads a record that needs no more than cutting, and reads plain numbers as it goes, which
// is several times as quick as the library. It gives up at a quote inside quotes, or a wrong width.
func (b *Batch) parsePlain(row int, record string, delimiter byte) bool {
	numbers, at := b.Numbers[row*b.Stride:][:b.Stride], 0
	ends := func(at int) bool { return at == len(record) || record[at] == delimiter }
	for field := range numbers {
		if at > len(record) {
			return false
		}
		if at+1 < len(record) && record[at+1] == delimiter && record[at]-'0' <= 9 { // most of an image
			numbers[field], at = float64(record[at]-'0'), at+2
			continue
		}
		if value, length := plainNumber(record[at:], b.table.decimal, delimiter); length > 0 && ends(at+length) {
			numbers[field], at = value, at+length+1
			continue
		}
		end := at
		for !ends(end) && record[end] != '"' {
			end++
		}
		text := record[at:end]
		if !ends(end) {
			inside := strings.IndexByte(record[end+1:], '"')
			if end != at || inside < 0 || !ends(end+inside+2) {
				return false
			}
			text, end = record[end+1:][:inside], end+inside+2
		}
		numbers[field], at = b.number(row, field, text), end+1
	}
	return at > len(record)
}

var powersOfTen = [...]float64{1, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15, 1e16, 1e17, 1e18, 1e19}

// plainNumber reads a number such as "-12.5" from the start of text. length is 0 for any other form.
// Beyond 15 digits the last bit of the float64 may be off, which is far below what a float32 keeps.
func plainNumber(text string, decimal, delimiter byte) (value float64, length int) {
	negative := 0
	if text != "" && text[0] == '-' {
		negative = 1
	}
	at, digits := negative, uint64(0)
	for ; at < len(text) && text[at]-'0' <= 9; at++ {
		digits = digits*10 + uint64(text[at]-'0')
	}
	whole, fraction := at-negative, 0
	if whole == 0 || whole > 15 || whole > 1 && text[negative] == '0' {
		return 0, 0
	}
	if at < len(text) && text[at] == decimal && decimal != delimiter {
		for at++; at < len(text) && text[at]-'0' <= 9; at++ {
			digits = digits*10 + uint64(text[at]-'0')
		}
		if fraction = at - negative - whole - 1; fraction == 0 || whole+fraction > 19 || whole+fraction > 15 && whole > 3 {
			return 0, 0
		}
	}
	return math.Copysign(float64(digits)/powersOfTen[fraction], float64(-negative)), at
}

func filled(text string) bool { return strings.TrimSpace(text) != "" }
