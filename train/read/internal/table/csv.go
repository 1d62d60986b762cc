package table

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"iter"
	"math"
	"math/bits"
	"slices"
	"strings"
	"unsafe"
)

// CSV reads the start of a delimited text file, and works out its dialect and header. open starts
// the file afresh. size may be 0 if it is unknown. hints are names that would mark a header.
func CSV(name string, open func() io.Reader, size int64, hints []string) (*Table, error) {
	t := &Table{Name: name}
	delimiter, firstLine, err := t.sniff(open, hints)
	if err != nil {
		return nil, err
	}
	batches := func(yield func(*Batch, error) bool) {
		l, err := newLines(name, open())
		for err == nil && l.number < firstLine-1 {
			_, err = l.next()
		}
		s := newSplitter(delimiter)
		for err == nil {
			b := t.newBatch()
			r := &b.records
			r.text, r.ends, r.lines = r.text[:0], r.ends[:0], r.lines[:0]
			for err == nil && (len(r.ends)*t.stride < batchValues/2 || len(r.ends) < 64) && len(r.text) < 1<<20 {
				var line int
				if r.text, line, err = l.record(r.text, s); err == nil {
					r.ends, r.lines = append(r.ends, len(r.text)), append(r.lines, line)
				}
			}
			if len(r.ends) == 0 {
				break
			}
			b.setLen(len(r.ends))
			b.Done, b.Total = l.read, size
			b.place = func(row int) string { return fmt.Sprintf("%s, line %d", name, r.lines[row]) }
			b.parse = func() error { return b.parseRecords(delimiter) }
			if !yield(b, nil) {
				return
			}
		}
		if !errors.Is(err, io.EOF) {
			yield(nil, err)
		}
	}
	t.Batches = func([]bool) iter.Seq2[*Batch, error] { return batches }
	return t, nil
}

// records are a batch's rows as text, with where each ends, and the number of its first line.
type records struct {
	text        []byte
	ends, lines []int
}

func (b *Batch) parseRecords(delimiter byte) error {
	text := unsafe.String(unsafe.SliceData(b.records.text), len(b.records.text)) // unchanged until Release
	s, start, fields := newSplitter(delimiter), 0, len(b.Text)
	b.makeNumbers()
	for row, end := range b.records.ends {
		record := text[start:end]
		if start = end; b.parsePlain(row, record, delimiter) {
			continue
		}
		cells := s.split(record, fields)
		if cells == nil {
			return fmt.Errorf("%s: a quote opens a cell and is not closed at the end of one", b.place(row))
		}
		if len(cells) < fields || slices.ContainsFunc(cells[fields:], filled) {
			return fmt.Errorf("%s: the table has %d columns, but this row has %d", b.place(row), fields, len(cells))
		}
		for field, cell := range cells[:fields] {
			b.numbers[field*b.pitch+row] = b.number(row, field, cell)
		}
	}
	for field, words := range b.Text {
		b.narrow[field] = words == nil && toBytes(b.bytes[field*b.pitch:], b.Numbers(field))
	}
	return nil
}

// number reads a cell's text, and keeps it if the number that it returns does not say all.
func (b *Batch) number(row, field int, text string) float64 {
	value, word := parseCell(text, b.table.decimal)
	if word != "" {
		b.words(field)[row] = word
	}
	return value
}

// parsePlain reads a record that needs no more than cutting, and reads plain numbers as it goes, which
// is several times as quick as the library. It gives up at a quote inside quotes, or a wrong width.
func (b *Batch) parsePlain(row int, record string, delimiter byte) bool {
	numbers, pitch, at := b.numbers[row:], b.pitch, 0
	ends := func(at int) bool { return at == len(record) || record[at] == delimiter }
	for field := range b.Text {
		if at > len(record) {
			return false
		}
		if at+1 < len(record) && record[at+1] == delimiter && record[at]-'0' <= 9 { // most of an image
			numbers[field*pitch], at = float64(record[at]-'0'), at+2
			continue
		}
		if at < len(record) && record[at]-'-' <= '9'-'-' {
			if value, length := plainNumber(record[at:], b.table.decimal, delimiter); length > 0 && ends(at+length) {
				numbers[field*pitch], at = value, at+length+1
				continue
			}
		} else if ends(at) {
			numbers[field*pitch], at = math.NaN(), at+1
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
		numbers[field*pitch], at = b.number(row, field, text), end+1
	}
	return at > len(record)
}

var powersOfTen = [...]uint64{1, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15, 1e16, 1e17, 1e18, 1e19}

// divisors are the powers of ten with each sign.
var divisors = func() (signed [2][len(powersOfTen)]float64) {
	for i, power := range powersOfTen {
		signed[0][i], signed[1][i] = float64(power), -float64(power)
	}
	return signed
}()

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
		n := 8
		for at++; n == 8 && at+8 <= len(text); at += n {
			var more uint64
			more, n = leadingDigits(text[at : at+8])
			digits = digits*powersOfTen[n] + more
		}
		for ; n == 8 && at < len(text) && text[at]-'0' <= 9; at++ {
			digits = digits*10 + uint64(text[at]-'0')
		}
		if fraction = at - negative - whole - 1; fraction == 0 || whole+fraction > 19 || whole+fraction > 15 && whole > 3 {
			return 0, 0
		}
	}
	return float64(digits) / divisors[negative][fraction], at
}

// leadingDigits reads the n digits that eight bytes start with, all at once, so that no branch depends on n.
func leadingDigits(eight string) (value uint64, n int) {
	const each = 0x01010101_01010101
	word := binary.LittleEndian.Uint64([]byte(eight)) ^ '0'*each
	n = bits.TrailingZeros64(((word+(0x80-10)*each)|word)&(0x80*each)) / 8
	word <<= 64 - 8*uint(n)
	word = (word*10 + word>>8) & 0x00ff00ff_00ff00ff
	word = (word*100 + word>>16) & 0x0000ffff_0000ffff
	return (word*10000 + word>>32) & 0xffffffff, n
}

func filled(text string) bool { return strings.TrimSpace(text) != "" }
