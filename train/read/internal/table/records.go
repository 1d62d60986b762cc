package table

import (
	"bufio"
	"bytes"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"strings"
	"unicode/utf8"

	"github.com/klauspost/compress/gzip"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// maxRecord is the longest row of text, in bytes.
const maxRecord = 32 << 20

// lines cuts a file into lines of UTF-8.
type lines struct {
	*bufio.Scanner
	name   string
	number int   // of the last line
	read   int64 // bytes of the file
}

type readerFunc func([]byte) (int, error)

func (f readerFunc) Read(p []byte) (int, error) { return f(p) }

func newLines(name string, file io.Reader) (*lines, error) {
	l := &lines{name: name}
	buffered := bufio.NewReader(readerFunc(func(p []byte) (int, error) {
		n, err := file.Read(p)
		l.read += int64(n)
		return n, err
	}))
	var plain io.Reader = buffered
	if mark, _ := buffered.Peek(2); bytes.Equal(mark, []byte{0x1f, 0x8b}) {
		var err error
		if plain, err = gzip.NewReader(buffered); err != nil {
			return nil, fmt.Errorf("%s is damaged: %w", name, err)
		}
	}
	l.Scanner = bufio.NewScanner(transform.NewReader(bufio.NewReaderSize(plain, 1<<17), unicode.BOMOverride(transform.Nop)))
	l.Buffer(make([]byte, 1<<17), maxRecord)
	l.Split(anyLineEnd())
	return l, nil
}

// anyLineEnd splits at LF, CRLF or CR. It remembers how far it has looked, so that a long line
// costs no more than its length.
func anyLineEnd() bufio.SplitFunc {
	searched := 0
	return func(text []byte, atEOF bool) (int, []byte, error) {
		end := len(text)
		for _, mark := range []byte{'\n', '\r'} {
			if i := bytes.IndexByte(text[searched:end], mark); i >= 0 {
				end = searched + i
			}
		}
		if searched = end; len(text) == 0 || !atEOF && (end == len(text) || end == len(text)-1 && text[end] == '\r') {
			return 0, nil, nil
		}
		if searched = 0; bytes.HasPrefix(text[end:], []byte("\r\n")) {
			return end + 2, text[:end], nil
		}
		return min(end+1, len(text)), text[:end], nil
	}
}

// next gives the next line, which is valid until the call after, or io.EOF.
func (l *lines) next() ([]byte, error) {
	l.number++
	switch scanned := l.Scan(); {
	case errors.Is(l.Err(), bufio.ErrTooLong):
		return nil, fmt.Errorf("%s, line %d: it is longer than the limit of %d MB", l.name, l.number, maxRecord>>20)
	case l.Err() != nil:
		return nil, fmt.Errorf("%s is cut off or damaged: %w", l.name, l.Err())
	case !scanned:
		return nil, io.EOF
	case !utf8.Valid(l.Bytes()) || bytes.IndexByte(l.Bytes(), 0) >= 0:
		return nil, fmt.Errorf(`%s, line %d: this is not UTF-8 text; save the table as "CSV UTF-8"`, l.name, l.number)
	}
	return l.Bytes(), nil
}

// record appends the next row that is not blank, which may span lines, and gives its first line's
// number.
func (l *lines) record(dst []byte, s *splitter) (_ []byte, first int, err error) {
	var line []byte
	for blank(line) {
		if line, err = l.next(); err != nil {
			return dst, 0, err
		}
	}
	start, first := len(dst), l.number
	dst = append(dst, line...)
	odd := func(line []byte) bool { return bytes.Count(line, []byte{'"'})%2 == 1 }
	for open := odd(line) && s.parse(string(line)+`"`, false) != nil; open; open = !odd(line) {
		if line, err = l.next(); errors.Is(err, io.EOF) || len(dst)-start > maxRecord {
			return dst, 0, fmt.Errorf("%s, line %d: a quote opens a cell and is never closed", l.name, first)
		} else if err != nil {
			return dst, 0, err
		}
		dst = append(append(dst, '\n'), line...)
	}
	return dst, first, nil
}

func blank(line []byte) bool {
	return len(line) == 0 || line[0]-'0' > 9 && len(bytes.TrimLeft(line, " \t,;|\"\u00a0\x1a")) == 0
}

// Lines reads a short text file's lines that are not blank, up to a limit.
func Lines(name string, file io.Reader, limit int) ([]string, error) {
	l, err := newLines(name, file)
	var all []string
	for err == nil && len(all) < limit {
		var line []byte
		if line, err = l.next(); len(bytes.TrimSpace(line)) > 0 {
			all = append(all, string(line))
		}
	}
	if errors.Is(err, io.EOF) {
		err = nil
	}
	return all, err
}

// A splitter cuts one record into cells.
type splitter struct {
	text   strings.Reader
	buffer *bufio.Reader
	csv    *csv.Reader
}

func newSplitter(delimiter byte) *splitter {
	s := &splitter{}
	s.buffer = bufio.NewReader(&s.text)
	s.csv = csv.NewReader(s.buffer)
	s.csv.Comma, s.csv.FieldsPerRecord, s.csv.ReuseRecord = rune(delimiter), -1, true
	s.csv.TrimLeadingSpace = delimiter != '\t'
	return s
}

// parse gives nil for a record that is not valid CSV.
func (s *splitter) parse(record string, lazy bool) []string {
	s.text.Reset(record)
	s.buffer.Reset(&s.text)
	s.csv.LazyQuotes = lazy
	cells, err := s.csv.Read()
	if err != nil || s.buffer.Buffered()+s.text.Len() > 0 {
		return nil
	}
	return cells
}

// split gives cells that are valid until the next call, or nil for broken quoting. Within one line,
// quotes that break the rules, as in `5" disk` or `"Big" apple`, are taken as text.
func (s *splitter) split(record string, want int) []string {
	if cells := s.parse(record, false); cells != nil || strings.Contains(record, "\n") {
		return cells
	}
	if cells := s.parse(strings.TrimRight(record, " "), true); len(cells) == want {
		return cells
	}
	return strings.Split(record, string(s.csv.Comma))
}
