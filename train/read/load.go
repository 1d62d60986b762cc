package read

import (
	"errors"
	"fmt"
	"iter"
	"math"
	"runtime"
	"runtime/metrics"
	"slices"
	"strings"

	"github.com/kiln/kiln/device/pages"
	"github.com/kiln/kiln/train/data"
	"github.com/kiln/kiln/train/internal/memory"
	"github.com/kiln/kiln/train/read/internal/table"
)

// A source is rows in one of the three forms: a table, an array or image files.
type source interface {
	fmt.Stringer
	photos() bool
	// encoding chooses the encoding for training.
	encoding() (choice, error)
	// count is at least the number of rows that blocks gives.
	count() (int, error)
	// blocks reads the rows in order, and leaves the rest of the work on each block to its fill.
	blocks(j *job) iter.Seq2[*block, error]
}

// A choice is an encoding. If otherwise is set, the encoding is a guess that saves memory or time, and
// otherwise gives one that holds for any rows.
type choice struct {
	data.Encoding
	otherwise func() (choice, error)
}

func either(narrow, wide data.Encoding) choice {
	return choice{narrow, func() (choice, error) { return choice{Encoding: wide}, nil }}
}

// errNarrow means that a row shows a guessed encoding to be wrong.
var errNarrow = errors.New("the rows need a wider encoding")

// unlabelledError marks rows that have no labels at all.
type unlabelledError struct{ error }

func (e unlabelledError) Unwrap() error { return e.error }

// A job is one pass that encodes a source's rows.
type job struct {
	encoding data.Encoding
	classes  []string // the model's, if they are known
	trial    bool     // a row that the encoding would alter gives errNarrow
	quiet    bool     // progress is not reported

	// rows receives labelled rows. It is nil in prediction, where each block has its own memory.
	rows *data.Dataset
	next int
	// plain is the encoding without its columns, if they are numbers and no more. It is quicker.
	plain *data.Encoding
	// rescale, if set, brings pixels to the scale that the model was trained on.
	rescale float64
}

// A block is some consecutive rows. Exactly one of pixels and features receives them.
type block struct {
	*job
	first, size int
	pixels      []byte
	features    []float32
	// names has each row's label, or in prediction what to call it. "" drops the row.
	names []string
	bad   []string // why images could not be read
	fill  func() error
}

func (j *job) labelled() bool { return j.rows != nil }

// block makes room for the next rows.
func (j *job) block(size int) (*block, error) {
	b := &block{job: j, first: j.next, size: size, names: make([]string, size)}
	j.next += size
	switch {
	case !j.labelled():
		b.features = newRows(size * j.encoding.Width())
	case j.next > j.rows.Len():
		return nil, errors.New("the file grew while it was being read")
	default:
		room := j.rows.Slice(b.first, j.next)
		b.pixels, b.features = room.Pixels, room.Features
	}
	return b, nil
}

// put encodes a row from its inputs, which it may alter.
func (b *block) put(row int, values []float64) error {
	e := &b.encoding
	if b.rescale != 0 {
		for i := range values {
			values[i] *= b.rescale
		}
	}
	if b.pixels != nil {
		out := b.pixels[row*len(values):][:len(values)]
		for i, v := range values {
			if out[i] = byte(int(v)); float64(out[i]) != v {
				if err := b.checkPixel(i, v); err != nil {
					return err
				}
				out[i] = byte(v + 0.5)
			}
		}
		return nil
	}
	for i := 0; e.Pixels && i < len(values); i++ {
		if v := values[i]; !(v >= 0 && v <= 255) {
			return b.checkPixel(i, v)
		}
	}
	out := b.features[row*e.Width():][:e.Width()]
	if b.plain != nil && b.plain.EncodeValues(out, values) == nil {
		return nil
	}
	return e.EncodeValues(out, values)
}

func (b *block) checkPixel(i int, v float64) error {
	switch {
	case b.trial:
		return errNarrow
	case !(v >= 0 && v <= 255):
		return fmt.Errorf("value %d is %v, but pixels run from 0 to 255", i+1, v)
	}
	return nil
}

// settle prepares the job for rows of numbers, given the first of them.
func (r *reader) settle(j *job, from source, head []float64) {
	e := j.encoding
	if inputs := e.Inputs(); inputs == e.Width() && !slices.ContainsFunc(e.Columns, isCategory) {
		e.Columns = nil
		j.plain = &e
	}
	unit := !slices.ContainsFunc(head, func(v float64) bool { return v < 0 || v > 1 })
	switch whole := allBytes(head); {
	case e.Pixels && unit && !whole:
		j.rescale = 255
		r.note("%s: its pixels run from 0 to 1, so they are taken as divided by 255 already", from)
	case e.White == 1 && !unit && whole:
		j.rescale = 1.0 / 255
		r.note("%s: its pixels run up to 255, so they are divided by 255 as the training rows were", from)
	}
}

func isCategory(c data.Column) bool { return c.Role == data.Category }

func isByte(v float64) bool { return float64(byte(int(v))) == v }

func allBytes(values []float64) bool {
	return !slices.ContainsFunc(values, func(v float64) bool { return !isByte(v) })
}

// origin is what to subtract from a feature, given one of its values, so that rounding to float32
// keeps its detail.
func origin(value float64) float64 {
	if size := math.Abs(value); size > table.Detailed && size < math.MaxFloat32 {
		return value
	}
	return 0
}

// load reads labelled rows. Their classes are their own, in order.
func (r *reader) load(from source, j *job) (_ *data.Dataset, err error) {
	count, err := from.count()
	if err != nil {
		return nil, err
	}
	d, width := &data.Dataset{Encoding: j.encoding}, j.encoding.Width()
	size := heldSize(int64(count), width, j.encoding.Pixels)
	if err := r.reserve(from, size); err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			_ = r.reserve(from, -size) // giving back can't fail
		}
	}()
	if d.Labels = make([]int32, count); j.encoding.Pixels {
		d.Pixels = pages.Make[byte](count * width)
	} else {
		d.Features = pages.Make[float32](count * width)
	}
	j.rows = d.Slice(0, count) // for another goroutine, so apart from the classes that are found below

	classes, kept, swept := map[string]int32{}, 0, allocated()
	var bad []string
	for b, err := range inOrder(r.ctx, from.blocks(j), func(b *block) error { return b.fill() }) {
		if err != nil {
			return nil, err
		}
		for row, label := range b.names {
			if label == "" {
				continue
			}
			class, known := classes[label]
			if !known {
				if len(classes) == data.MaxClasses {
					return nil, fmt.Errorf("%s has more than the limit of %d classes", from, data.MaxClasses)
				}
				class = int32(len(classes))
				classes[label], d.Classes = class, append(d.Classes, label)
			}
			if kept != b.first+row {
				to, moved := d.Slice(kept, kept+1), d.Slice(b.first+row, b.first+row+1)
				copy(to.Pixels, moved.Pixels)
				copy(to.Features, moved.Features)
			}
			d.Labels[kept] = class
			kept++
		}
		bad = append(bad, b.bad...)
		done := int64(b.first + b.size)
		if !j.quiet {
			r.progress("reading "+from.String(), done, int64(count))
		}
		// Left alone, the collector would let garbage grow as large as the rows themselves.
		if allocated()-swept > max(size/16, 1<<25) {
			runtime.GC()
			swept = allocated()
		}
	}

	if err := r.reportBad(bad); err != nil {
		return nil, err
	}
	if kept == 0 {
		return nil, unlabelledError{fmt.Errorf("%s has no labelled rows", from)}
	}
	if skipped := j.next - kept - len(bad); skipped > 0 {
		r.note("%s: skipped %s with no label", from, counted(skipped, "row"))
	}
	d = d.Slice(0, kept)
	d.SortClasses()
	return d, nil
}

// allocated counts the bytes that the program has ever taken from the heap.
func allocated() int64 {
	sample := []metrics.Sample{{Name: "/gc/heap/allocs:bytes"}}
	metrics.Read(sample)
	return int64(sample[0].Value.Uint64())
}

func heldSize(rows int64, width int, pixels bool) int64 {
	rowSize := 4 + 4*float64(width)
	if pixels {
		rowSize = 4 + float64(width)
	}
	return int64(min(float64(rows)*rowSize, 1<<61))
}

// reserve counts size more bytes against the host's memory and the card's.
func (r *reader) reserve(from source, size int64) error {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	if err := memory.Check("the data set "+from.String(), size); err != nil {
		return err
	}
	if total := r.held + size; r.MemoryLimit > 0 && total > r.MemoryLimit {
		return fmt.Errorf("the data set %s needs %s, but the card has %s free", from, memory.Format(total), memory.Format(r.MemoryLimit))
	}
	r.held += size
	return nil
}

func (r *reader) reportBad(bad []string) error {
	if len(bad) == 0 {
		return nil
	}
	const most = 20
	list := "\n  " + strings.Join(bad[:min(len(bad), most)], "\n  ")
	if len(bad) > most {
		list += fmt.Sprintf("\n  and %d more", len(bad)-most)
	}
	if !r.SkipBad {
		return fmt.Errorf("%s can't be used (--skip-bad goes on without):%s", counted(len(bad), "image"), list)
	}
	r.note("skipped %s that can't be used:%s", counted(len(bad), "image"), list)
	return nil
}
