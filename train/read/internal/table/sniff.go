package table

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/text/unicode/norm"

	"github.com/kiln/kiln/train/internal/cell"
)

// maxColumns is the most columns that a text table may have.
const maxColumns = 1 << 20

// A sample is the first records of a file, cut at one delimiter.
type sample struct {
	delimiter byte
	text      []byte
	rows      [][]string // trimmed
	lines     []int
	width     int // the commonest number of cells
	agreeing  int // rows of that width
	err       error
}

func takeSample(name string, file io.Reader, delimiter byte) sample {
	sm, s, widths := sample{delimiter: delimiter}, newSplitter(delimiter), map[int]int{}
	l, err := newLines(name, file)
	for size := 0; err == nil && (size < 1<<16 || len(sm.rows) < 30 && size < 1<<21 || len(sm.rows) < 2); size = len(sm.text) {
		var line int
		if sm.text, line, err = l.record(sm.text, s); err != nil {
			break
		}
		record := string(sm.text[size:])
		if strings.Count(record, string(delimiter)) >= maxColumns {
			err = fmt.Errorf("%s, line %d: it has more than the limit of %d columns", name, line, maxColumns)
			break
		}
		row := slices.Clone(s.split(record, sm.width))
		for i := range row {
			row[i] = strings.TrimSpace(row[i])
		}
		sm.rows, sm.lines = append(sm.rows, row), append(sm.lines, line)
		if widths[len(row)]++; widths[len(row)] > sm.agreeing || widths[len(row)] == sm.agreeing && len(row) > sm.width {
			sm.width, sm.agreeing = len(row), widths[len(row)]
		}
	}
	if !errors.Is(err, io.EOF) {
		sm.err = err
	}
	return sm
}

// sniff finds the delimiter, the decimal mark, the fields, and the line where the rows start.
func (t *Table) sniff(open func() io.Reader, hints []string) (delimiter byte, firstLine int, err error) {
	// The delimiter is the one that cuts most rows alike. Decimal commas do that too, so commas lose ties.
	best, commas := sample{}, takeSample(t.Name, open(), ',')
	for _, delimiter := range []byte{'\t', ';', ',', '|'} {
		sm := commas
		if delimiter != ',' {
			if commas.err == nil && bytes.IndexByte(commas.text, delimiter) < 0 {
				continue
			}
			sm = takeSample(t.Name, open(), delimiter)
		}
		if sm.width < 2 {
			sm.agreeing = 0
		}
		if sm.agreeing > best.agreeing || best.agreeing == 0 && delimiter == ',' {
			best = sm
		}
	}
	if best.err != nil {
		return 0, 0, best.err
	}
	if best.width == 0 {
		return 0, 0, fmt.Errorf("%s is empty", t.Name)
	}

	header, first, titles := best.findHeader(hints)
	if first >= len(best.rows) {
		return 0, 0, fmt.Errorf("%s %w", t.Name, ErrNoRows)
	}
	if titles > 0 {
		t.Notes = append(t.Notes, fmt.Sprintf("%s: the table starts on line %d; what is above it is skipped", t.Name, best.lines[titles]))
	}
	if t.Headerless = header == nil; t.Headerless {
		for i := range best.width {
			header = append(header, strconv.Itoa(i+1))
		}
	}
	seen := map[string]int{}
	for _, name := range header {
		t.add(Field{Name: norm.NFC.String(strings.TrimPrefix(name, "# ")), Width: 1}, seen)
	}
	best.rows, best.lines = best.rows[first:], best.lines[first:]
	t.decimal, err = best.decimalMark(t.Name)
	return best.delimiter, best.lines[0], err
}

// findHeader gives the header if there is one, the first row of data, and the number of rows of
// title above both.
func (sm *sample) findHeader(hints []string) (header []string, first, titles int) {
	start := max(slices.IndexFunc(sm.rows, func(row []string) bool {
		return len(row) >= sm.width && !slices.ContainsFunc(row[sm.width:], filled) && 2*count(row, filled) > sm.width
	}), 0)
	if len(sm.rows[start]) >= sm.width && sm.isHeader(start, hints) {
		return sm.rows[start][:sm.width], start + 1, start
	}
	for start > 0 && len(sm.rows[start-1]) == sm.width && slices.ContainsFunc(sm.rows[start-1], isNumber) {
		start-- // a row that is mostly gaps
	}
	if start == 0 {
		return nil, 0, 0
	}
	switch above := sm.rows[start-1]; {
	case count(above, filled) < 2 && (len(above) == 0 || filled(above[0])) && !slices.ContainsFunc(above, isNumber) && !hinted(above, hints):
		return nil, start, start
	case slices.ContainsFunc(above, isNumber) && !sm.isHeader(start-1, hints):
		return nil, start - 1, start - 1 // a row of the wrong width, to be reported as one
	case len(above) == sm.width-1 && slices.ContainsFunc(sm.column(sm.width-1, start), filled):
		return append([]string{""}, above...), start, start - 1 // R does not name its row names
	default:
		return above, start, start - 1
	}
}

// isHeader lets each column vote on whether its cell in a row is a name or a value.
func (sm *sample) isHeader(at int, hints []string) bool {
	row, votes, counting := sm.rows[at], 0, 0
	if hinted(row, hints) {
		return true
	}
	for i, text := range row {
		below := slices.DeleteFunc(sm.column(i, at+1), cell.Missing)
		value, number := cell.Number(text, '.')
		if number && (text == strconv.Itoa(counting) || i == 0 && text == "1") {
			counting = int(value) + 1
		}
		switch {
		case cell.Missing(text) || len(below) == 0:
		case !number && 2*count(below, isNumber) > len(below):
			votes += 2
		case slices.Contains(below, text), number && value != math.Trunc(value):
			votes -= 2
		case !number:
			votes++
		}
	}
	if counting >= max(len(row)-1, 4) { // as pandas names an array's columns
		return true
	}
	return votes > 0 && (votes > 1 || !slices.ContainsFunc(row, isNumber)) || votes == 0 && len(sm.rows) > 1 && !slices.ContainsFunc(row, isNumber)
}

func hinted(row, hints []string) bool {
	names := map[string]bool{}
	for _, hint := range hints {
		names[strings.ToLower(hint)] = filled(hint) && !isNumber(hint)
	}
	return slices.ContainsFunc(row, func(text string) bool { return names[strings.ToLower(text)] })
}

// decimalMark goes by the numbers that can be read only one way, and else by the delimiter's custom.
func (sm *sample) decimalMark(name string) (byte, error) {
	commas, doubt := 0, ""
	for i := range sm.width {
		wholes, twoWay := false, ""
		for _, text := range sm.column(i, 0) {
			switch at := strings.LastIndexAny(text, ".,"); {
			case !isNumber(text):
			case at < 0:
				wholes = true
			case cell.Ambiguous(strings.Trim(text, "$€£¥%() \u00a0")):
				twoWay = text
			case (text[at] == ',') == (strings.IndexByte(text, text[at]) == at):
				commas++
			default:
				commas--
			}
		}
		// Misreading all of a column only scales it, which standardising undoes.
		if wholes && (sm.delimiter == ';' && strings.Contains(twoWay, ".") || sm.delimiter == '\t' && strings.Contains(twoWay, ",")) {
			doubt = fmt.Sprintf("%s, column %d: %q may be a fraction or thousands", name, i+1, twoWay)
		}
	}
	switch {
	case commas == 0 && doubt != "":
		return 0, errors.New(doubt + "; save the numbers without thousands separators")
	case commas > 0, commas == 0 && sm.delimiter != ',' && sm.contains(","):
		return ',', nil
	}
	return '.', nil
}

// contains reports whether any number has the mark in it.
func (sm *sample) contains(mark string) bool {
	return slices.ContainsFunc(slices.Concat(sm.rows...), func(text string) bool { return strings.Contains(text, mark) && isNumber(text) })
}

func (sm *sample) column(i, from int) []string {
	var cells []string
	for _, row := range sm.rows[from:] {
		if i < len(row) {
			cells = append(cells, row[i])
		}
	}
	return cells
}

func isNumber(text string) bool {
	_, ok := cell.Number(text, '.')
	return ok
}

func count(cells []string, matches func(string) bool) (n int) {
	for _, text := range cells {
		if matches(text) {
			n++
		}
	}
	return n
}
