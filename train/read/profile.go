package read

import (
	"fmt"
	"math"
	"strings"

	"github.com/kiln/kiln/train/internal/cell"
	"github.com/kiln/kiln/train/read/internal/table"
)

const (
	maxCategories = 256
	// maxGuessedClasses is the most values that a column may have to be taken for the label unasked.
	maxGuessedClasses = 1000
	// fewNumbers is how many different numbers are remembered for a column that seems to be a feature.
	fewNumbers = 32
)

// A profile sums up one column of a table, in little memory.
type profile struct {
	numbers, words, gaps int
	fractions, nonBytes  bool
	first                float64 // the first number
	stray                error   // about the first word

	// The different values, until there are more than limit, are in bytes, others and names.
	limit     int
	overflow  bool
	bytes     [256]bool
	others    map[float64]bool
	names     map[string]bool
	wordKinds int

	// While every cell is a whole number above the last, unitSteps counts those that are 1 above it.
	unordered bool
	last      float64
	unitSteps int
}

// add takes in some rows of a batch.
func (p *profile) add(b *table.Batch, field int, f *table.Field, rows []int) {
	switch f.Kind {
	case table.List:
		for i := 0; i < len(rows) && !p.nonBytes; i++ {
			p.nonBytes = !allBytes(b.Values(rows[i], field))
		}
		return
	case table.Image, table.Other:
		return
	}

	for i := 0; i < len(rows) && !p.unordered; i++ {
		v := b.Values(rows[i], field)[0]
		if p.filled()+p.gaps+i > 0 {
			if p.unordered = !(v > p.last); v == p.last+1 {
				p.unitSteps++
			}
		}
		p.last = v
	}
	text, gaps, words := b.Text[field], p.gaps, p.words
	switch bytes := b.Bytes(field); {
	case bytes != nil:
		for _, row := range rows {
			p.bytes[bytes[row]] = true
		}
	case text == nil && p.overflow:
		p.gaps += countGaps(b.Numbers(field), rows)
	default:
		numbers := b.Numbers(field)
		for i := 0; p.numbers == 0 && i < len(rows); i++ {
			if p.first = numbers[rows[i]]; !math.IsNaN(p.first) {
				break
			}
		}
		var seen wordCache
		for _, row := range rows {
			switch v := numbers[row]; {
			case text != nil && text[row] != "":
				if math.IsNaN(v) {
					p.words++
				}
				if _, known := seen.slot(text[row]); !known {
					p.addText(b, row, field, v)
				}
			case isByte(v):
				p.bytes[byte(int(v))] = true
			case math.IsNaN(v):
				p.gaps++
			case !p.overflow:
				p.addNumber(v)
			}
		}
	}
	p.numbers += len(rows) - (p.gaps - gaps) - (p.words - words)
}

func countGaps(numbers []float64, rows []int) (gaps int) {
	for _, row := range rows {
		if math.IsNaN(numbers[row]) {
			gaps++
		}
	}
	return gaps
}

func (p *profile) addNumber(v float64) {
	if p.others == nil {
		p.others = map[float64]bool{}
	}
	p.nonBytes, p.fractions, p.others[v] = true, p.fractions || v != math.Trunc(v), true
	p.overflow = len(p.others) > p.limit
}

// addText takes in a cell's text, which changes nothing the second time.
func (p *profile) addText(b *table.Batch, row, field int, v float64) {
	text := b.Word(row, field)
	if p.nonBytes = p.nonBytes || !isByte(v); math.IsNaN(v) {
		if p.stray == nil {
			p.stray = notNumber(b, row, field)
		}
	} else if v != math.Trunc(v) {
		p.fractions = true
	}
	if p.names == nil {
		p.names, p.limit = map[string]bool{}, max(p.limit, maxCategories)
	}
	if p.names[text] || len(p.names) > p.limit {
		return
	}
	if name := b.Name(row, field); !p.names[name] {
		if p.names[strings.Clone(name)] = true; math.IsNaN(v) {
			p.wordKinds++
		}
		if len(p.names) > p.limit {
			p.overflow, p.nonBytes = true, true
		}
	}
}

func notNumber(b *table.Batch, row, field int) error {
	return b.Errorf(row, field, "%.40q is not a number: correct it, empty the cell, or leave the column out with --ignore", b.Word(row, field))
}

// values lists the different values, other than gaps, as names. It is complete unless there was an overflow.
func (p *profile) values() (names []string) {
	for v, seen := range p.bytes {
		if seen {
			names = append(names, fmt.Sprint(v))
		}
	}
	for v := range p.others {
		names = append(names, cell.Format(v))
	}
	for name := range p.names {
		names = append(names, name)
	}
	return names
}

func (p *profile) filled() int { return p.numbers + p.words }

// countsUp allows for rows that were taken out of a numbered table.
func (p *profile) countsUp() bool {
	return !p.unordered && !p.fractions && p.words+p.gaps == 0 && p.numbers >= 5 && 2*p.unitSteps >= p.numbers
}

// hasStrays reports whether the words are slips in a column of numbers, and not values like "3+" or
// ticket codes: they are rare, or a few words stand among many different numbers.
func (p *profile) hasStrays() bool {
	manyNumbers := len(p.values())-p.wordKinds > 20
	return p.words > 0 && p.numbers > p.words && (p.words == 1 || 20*p.words <= p.filled() || manyNumbers && p.wordKinds <= 10)
}

// categorical reports whether the column has few enough values to be one-hot.
func (p *profile) categorical() bool {
	kinds := len(p.values())
	nearlyUnique := 2*kinds > p.filled() && (kinds > 10 || kinds > 2 && 5*kinds > 4*p.filled())
	return !p.overflow && kinds <= maxCategories && !nearlyUnique
}

func (p *profile) couldBeLabel() bool {
	kinds := len(p.values())
	return !p.overflow && !p.fractions && kinds >= 2 && (kinds <= 3 && kinds < p.filled() || 2*kinds <= p.filled())
}
