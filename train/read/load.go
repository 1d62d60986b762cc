package read

import (
	"errors"
	"fmt"
	"iter"
	"runtime"
	"runtime/metrics"
	"slices"
	"strings"

	"github.com/kiln/kiln/device"
	"github.com/kiln/kiln/device/pages"
	"github.com/kiln/kiln/train/data"
	"github.com/kiln/kiln/train/internal/classes"
	"github.com/kiln/kiln/train/internal/memory"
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
	// widen is set for features of a byte each, and decodes them. See prepareBytes.
	widen func(dst []float32, raw []byte)
}

func either(narrow data.Encoding, wide choice) choice {
	return choice{Encoding: narrow, otherwise: func() (choice, error) { return wide, nil }}
}

// errNarrow means that a row shows a guessed encoding to be wrong.
var errNarrow = errors.New("the rows need a wider encoding")

// unlabelledError marks rows that have no labels at all.
type unlabelledError struct{ error }

func (e unlabelledError) Unwrap() error { return e.error }

// load reads labelled rows. Their classes are their own, in order.
func (r *reader) load(from source, j *job) (_ *data.Dataset, err error) {
	count, err := from.count()
	if err != nil {
		return nil, err
	}
	d, width := &data.Dataset{Encoding: j.encoding}, j.encoding.Width()
	size := heldSize(int64(count), width, j.encoding.Pixels && !j.packed)
	if err := r.reserve(from, size); err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			_ = r.reserve(from, -size) // giving back can't fail
		}
	}()
	// Rows and labels are allocated together, or the first would start a collection that the second waits for.
	room := pages.Make[float32](int(size+3) / 4)
	end := len(room) - count
	if d.Labels = device.View[int32](device.Bytes(room[end:])); j.encoding.Pixels {
		d.Pixels = device.Bytes(room[:end])[:count*width]
	} else {
		d.Features = room[:end:end]
	}
	j.rows = d

	kept, swept := 0, allocated()
	var bad []string
	for b, err := range inOrder(r.ctx, from.blocks(j), func(b *block) error { return b.fill() }) {
		if errors.Is(err, errManyClasses) {
			return nil, fmt.Errorf("%s has %w", from, err)
		} else if err != nil {
			return nil, err
		}
		kept, bad = b.keep(kept), append(bad, b.bad...)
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
	d.Classes = j.found.Names
	if d = d.Slice(0, kept); len(bad) > 0 { // all the images of a class may be among them
		counts := d.Counts()
		d.Relabel(filter(d.Classes, func(name string) bool { return counts[j.found.Name(name)] > 0 }))
	}
	d.SortClasses()
	return d, nil
}

// keep moves the block's labelled rows up to the kept ones before them, and returns the new count of those.
func (b *block) keep(kept int) int {
	if kept == b.first && !slices.Contains(b.labels, classes.None) {
		return kept + b.size
	}
	for row, label := range b.labels {
		if label != classes.None {
			to, moved := b.rows.Slice(kept, kept+1), b.rows.Slice(b.first+row, b.first+row+1)
			copy(to.Pixels, moved.Pixels)
			copy(to.Features, moved.Features)
			to.Labels[0] = label
			kept++
		}
	}
	return kept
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
