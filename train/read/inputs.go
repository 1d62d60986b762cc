package read

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"
	"iter"
	"os"
	"slices"
	"sync"

	"github.com/kiln/kiln/train/read/internal/table"
)

// Batch is some inputs to classify.
type Batch struct {
	// Names has an image's path, or a row's id, or else its number from 1.
	Names []string
	// Rows has a row for each name, as the model reads it.
	Rows []float32
}

var spareRows sync.Pool // of *[]float32

// Recycle lets a later batch have the memory of Rows, which must not be used again. That is optional,
// and makes a long input quicker to read.
func (b Batch) Recycle() { spareRows.Put(&b.Rows) }

// newRows gives n zeros.
func newRows(n int) []float32 {
	if spare, ok := spareRows.Get().(*[]float32); ok {
		return append((*spare)[:0], make([]float32, n)...)
	}
	return make([]float32, n)
}

// Inputs reads things to classify for the model whose Encoding and Classes are in options: images,
// folders of images, tables and arrays, with "-" for standard input. It gives them in order, in
// batches, and holds only a few batches at a time. Images that can't be used are reported together,
// after all the others.
func Inputs(ctx context.Context, paths []string, options Options) iter.Seq2[Batch, error] {
	return generate(func(emit func(Batch) bool) error {
		if options.Encoding == nil {
			return errors.New("read.Inputs needs a model's encoding")
		}
		r, err := newReader(ctx, options)
		if err != nil {
			return err
		}
		defer r.close()
		r.predicting = true

		var bad []string
		for rest := paths; len(rest) > 0; r.close() {
			var from source
			if from, rest, err = r.nextInput(rest); errors.Is(err, table.ErrNoRows) {
				continue
			} else if err != nil {
				return err
			}
			j := &job{encoding: *r.Encoding, classes: r.Classes}
			for b, err := range inOrder(ctx, from.blocks(j), func(b *block) error { return b.fill() }) {
				if err != nil {
					return err
				}
				bad = append(bad, b.bad...)
				if batch := b.batch(); len(batch.Names) > 0 && !emit(batch) {
					return nil
				}
			}
		}
		return r.reportBad(bad)
	})
}

func (b *block) batch() Batch {
	if len(b.bad) == 0 {
		return Batch{b.names, b.features}
	}
	var kept Batch
	for row, features := range slices.Collect(slices.Chunk(b.features, b.encoding.Width())) {
		if b.names[row] != "" {
			kept.Names, kept.Rows = append(kept.Names, b.names[row]), append(kept.Rows, features...)
		}
	}
	return kept
}

// nextInput takes one path, or a run of image files, so that those are decoded in parallel.
func (r *reader) nextInput(paths []string) (from source, rest []string, err error) {
	run := &images{reader: r, name: paths[0]}
	for _, path := range paths {
		if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() || !imageName(path) {
			break
		}
		run.files = append(run.files, imageFile{path, path})
	}
	switch {
	case len(run.files) > 0:
		return run, paths[len(run.files):], nil
	case paths[0] == "-":
		from, err = r.standardInput()
	default:
		from, err = r.locatePart(paths[0], "", testPart)
	}
	return from, paths[1:], err
}

// standardInput streams text as it comes. Other formats need the whole file first.
func (r *reader) standardInput() (source, error) {
	stream := r.stdin()
	var seen bytes.Buffer
	if _, err := io.CopyN(&seen, stream, 1<<16); err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	replay := func(rest io.Reader) io.Reader { return io.MultiReader(bytes.NewReader(seen.Bytes()), rest) }
	// A photo's header may reach past what was read, but no text starts as a JPEG does.
	if sniff("", io.NewSectionReader(bytes.NewReader(seen.Bytes()), 0, int64(seen.Len()))) != textFormat || bytes.HasPrefix(seen.Bytes(), []byte("\xff\xd8")) {
		r.Stdin = replay(stream)
		return r.locatePart("-", "", testPart)
	}
	rest := io.TeeReader(stream, &seen)
	t, err := table.CSV("standard input", func() io.Reader { return replay(rest) }, 0, r.headerHints())
	if err != nil {
		return nil, cmp.Or(r.ctx.Err(), err)
	}
	rest = stream // the table is read once more, and that need not be kept
	return r.newTables(t), nil
}
