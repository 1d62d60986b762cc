package table

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/encoding"
	"github.com/parquet-go/parquet-go/format"

	"github.com/kiln/kiln/device/cpu/vector"
)

// A page is a decoded page of Parquet, or a dictionary. Its numbers are in the smallest of three
// forms that holds them, and the other two are empty, since a wide table keeps a page for every column.
type page struct {
	bytes   []byte
	floats  []float32
	doubles []float64
	words   []string // empty, or as a batch's Text
	starts  []byte   // in a list, 0 where a row starts

	// rough lets float32 hold numbers up to Detailed, as a data set will, unless they are close together.
	rough bool
}

type number interface {
	byte | int32 | uint32 | int64 | uint64 | float32 | float64
}

// longID is where whole numbers start to be kept as text too, so that an id loses no digit.
const longID = 1e15

func (p *page) len() int { return len(p.bytes) + len(p.floats) + len(p.doubles) }

func (p *page) empty() {
	p.bytes, p.floats, p.doubles, p.words = p.bytes[:0], p.floats[:0], p.doubles[:0], p.words[:0]
}

// decode takes the first n of a column's stored values.
func (p *page) decode(column *parquet.Column, values encoding.Values, n int) {
	p.empty()
	raw := func(i int) []byte {
		if values.Kind() == encoding.FixedLenByteArray {
			all, size := values.FixedLenByteArray()
			return first(all[i*size:], size)
		}
		all, offsets := values.ByteArray()
		return first(all[offsets[i]:], int(offsets[i+1]-offsets[i]))
	}
	scale, unsigned, kind := 1.0, false, values.Kind()
	switch logical := annotation(column).(type) {
	case *format.UUIDType:
		p.parse(n, func(i int) string {
			id := raw(i)
			return fmt.Sprintf("%x-%x-%x-%x-%x", id[:4], id[4:6], id[6:8], id[8:10], id[10:])
		})
		return
	case *format.Float16Type:
		all, _ := values.FixedLenByteArray()
		p.floats = resized(p.floats, n)
		vector.Widen(p.floats, all, vector.Float16)
		return
	case *format.IntType:
		unsigned = !logical.IsSigned
	case *format.DecimalType:
		scale = math.Pow10(int(logical.Scale))
		if kind == encoding.ByteArray || kind == encoding.FixedLenByteArray {
			p.compute(n, func(i int) float64 { // big-endian, in two's complement
				whole := float64(int8(raw(i)[0]))
				for _, b := range raw(i)[1:] {
					whole = whole*256 + float64(b)
				}
				return whole / scale
			})
			return
		}
	}
	bit := func(i int) byte { return values.Boolean()[i/8] >> (i % 8) & 1 }
	switch {
	case kind == encoding.Boolean && column.MaxRepetitionLevel() > 0:
		p.compute(n, func(i int) float64 { return float64(bit(i)) })
	case kind == encoding.Boolean:
		p.setWords(n, func(i int) string { return [2]string{"False", "True"}[bit(i)] })
	case kind == encoding.Int32 && unsigned:
		setWholes(p, first(values.Uint32(), n), scale)
	case kind == encoding.Int32:
		setWholes(p, first(values.Int32(), n), scale)
	case kind == encoding.Int64 && unsigned:
		setWholes(p, first(values.Uint64(), n), scale)
	case kind == encoding.Int64:
		setWholes(p, first(values.Int64(), n), scale)
	case kind == encoding.Float:
		setNumbers(p, first(values.Float(), n))
	case kind == encoding.Double:
		setNumbers(p, first(values.Double(), n))
	case annotation(column) == nil: // not text, so an image file
		p.setWords(n, func(i int) string { return string(raw(i)) })
	default:
		p.parse(n, func(i int) string { return strings.ToValidUTF8(string(raw(i)), "\ufffd") })
	}
}

// first panics, as the library does on damage, sooner than read the spare capacity of a short slice.
func first[T any](values []T, n int) []T { return values[:n:len(values)] }

func (p *page) compute(n int, value func(i int) float64) {
	p.doubles = resized(p.doubles, n)
	for i := range p.doubles {
		p.doubles[i] = value(i)
	}
}

func (p *page) setWords(n int, word func(i int) string) {
	p.words = resized(p.words, n)
	p.compute(n, func(i int) float64 {
		p.words[i] = word(i)
		return math.NaN()
	})
}

func (p *page) parse(n int, text func(i int) string) {
	p.words = resized(p.words, n)
	p.compute(n, func(i int) (value float64) {
		value, p.words[i] = parseCell(text(i), '.')
		return value
	})
}

func setWholes[T number](p *page, values []T, scale float64) {
	if scale != 1 {
		p.compute(len(values), func(i int) float64 { return float64(values[i]) / scale })
		return
	}
	setNumbers(p, values)
	for i, v := range p.doubles {
		if math.Abs(v) >= longID {
			if len(p.words) == 0 {
				p.words = make([]string, len(values))
			}
			p.words[i] = fmt.Sprint(values[i])
		}
	}
}

func setNumbers[T number](p *page, values []T) {
	if p.bytes = resized(p.bytes, len(values)); toBytes(p.bytes, values) {
		return
	}
	p.empty()
	if floats, ok := any(values).([]float32); ok {
		p.floats = append(p.floats, floats...)
	} else if p.rough && !slices.ContainsFunc(values, needsDouble) && spreadOut(values) {
		p.floats = resized(p.floats, len(values))
		convert(p.floats, values)
	} else {
		p.doubles = resized(p.doubles, len(values))
		convert(p.doubles, values)
	}
}

// spreadOut reports whether values vary enough for their size that standardising will not magnify float32's
// rounding of them.
func spreadOut[T number](values []T) bool {
	first := float64(values[0])
	return slices.ContainsFunc(values, func(v T) bool { return math.Abs(float64(v)-first) > math.Abs(first)/64 })
}

func needsDouble[T number](value T) bool {
	size := math.Abs(float64(value))
	return size > Detailed && (float64(float32(size)) != size || size >= longID)
}

// convert fills dst from the first of the values.
func convert[To, From number](dst []To, values []From) {
	for i, v := range values[:len(dst)] {
		dst[i] = To(v)
	}
}

// lookUp takes n values from a dictionary, by runs of indexes.
func (p *page) lookUp(dictionary *page, n int, runs []byte, width int) {
	p.bytes = unpack(p.bytes, n, runs, width, dictionary.bytes)
	p.floats = unpack(p.floats, n, runs, width, dictionary.floats)
	p.doubles = unpack(p.doubles, n, runs, width, dictionary.doubles)
	p.words = unpack(p.words, n, runs, width, dictionary.words)
}

// addGaps spreads the values over the slots whose definition level is full.
func (p *page) addGaps(levels []byte, full byte) {
	if len(p.doubles) > 0 {
		p.doubles = spread(p.doubles, levels, full, math.NaN())
	} else {
		if len(p.bytes) > 0 {
			p.floats = resized(p.floats, len(p.bytes))
			convert(p.floats, p.bytes)
		}
		p.bytes, p.floats = p.bytes[:0], spread(p.floats, levels, full, float32(math.NaN()))
	}
	if len(p.words) > 0 {
		p.words = spread(p.words, levels, full, "")
	}
}

func spread[T any](values []T, levels []byte, full byte, gap T) []T {
	left := len(values)
	values = slices.Grow(values, len(levels)-left)[:len(levels)]
	for slot, level := range slices.Backward(levels) {
		present := 0
		if level == full { // an integer is chosen without a branch, which gaps would mislead
			present = 1
		}
		left -= present
		values[slot] = [2]T{gap, values[left]}[present]
	}
	return values
}

// widen fills dst from a slot on.
func (p *page) widen(dst []float64, slot int) {
	switch {
	case len(p.bytes) > 0:
		convert(dst, p.bytes[slot:])
	case len(p.floats) > 0:
		convert(dst, p.floats[slot:])
	default:
		copy(dst, p.doubles[slot:])
	}
}
