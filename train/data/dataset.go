// Package data holds labelled rows in the form that a model trains on, and the encoding that turns
// a user's tables, arrays and images into such rows.
//
// Package read makes data sets from files. To make one from memory, use [FromTensors], [FromFeatures]
// or [FromPixels], and then [Prepare].
package data

import (
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"slices"

	"github.com/kiln/kiln/device"
)

// Dataset is labelled rows, already encoded. Exactly one of Pixels and Features holds them, one
// after another, with an image's values in the order row, column, channel.
type Dataset struct {
	Encoding Encoding
	Classes  []string // in numeric order if all are numbers, else by bytes
	Pixels   []byte
	Features []float32
	Labels   []int32 // an index into Classes for each row, or Unseen
}

// Unseen labels a row whose class was not among the training rows. It counts as wrong.
const Unseen = -1

// Splits is the data of one run. Its parts share their encoding and classes; Validation and Test
// may be nil.
type Splits struct {
	Train, Validation, Test *Dataset

	// Name is that of a named set, such as "mnist", and empty for a user's own data.
	Name string
	// Photos is set when the rows came from image files.
	Photos bool
	// DefaultValidation is set when the validation rows are the tenth that was drawn unasked.
	DefaultValidation bool
}

// Len is the number of rows, and 0 for a nil data set.
func (d *Dataset) Len() int {
	if d == nil {
		return 0
	}
	return len(d.Labels)
}

// Size is the number of bytes that the rows take, and 0 for a nil data set.
func (d *Dataset) Size() int64 {
	if d == nil {
		return 0
	}
	return int64(len(d.Pixels) + 4*len(d.Features) + 4*len(d.Labels))
}

// Slice returns rows from to to-1, sharing their memory.
func (d *Dataset) Slice(from, to int) *Dataset {
	part, width := *d, d.Encoding.Width()
	part.Labels = d.Labels[from:to]
	if d.Pixels != nil {
		part.Pixels = d.Pixels[from*width : to*width]
	} else {
		part.Features = d.Features[from*width : to*width]
	}
	return &part
}

// Validate checks that the fields agree with each other.
func (d *Dataset) Validate() error {
	if d.Len() == 0 {
		return errors.New("the data set has no rows")
	}
	if err := d.Encoding.Validate(); err != nil {
		return err
	}
	kind, values, others := "Features", len(d.Features), len(d.Pixels)
	if d.Encoding.Pixels {
		kind, values, others = "Pixels", others, values
	}
	if want := d.Len() * d.Encoding.Width(); values != want || others != 0 {
		return fmt.Errorf("%d rows of shape %v need %d values, all in %s, but it has %d", d.Len(), d.Encoding.Shape, want, kind, values)
	}
	classes := uint32(len(d.Classes))
	for row, label := range d.Labels {
		if uint32(label-Unseen) > classes {
			return fmt.Errorf("row %d has label %d, but there are %d classes", row+1, label, len(d.Classes))
		}
	}
	return nil
}

// Fingerprint is a checksum of the rows, their order, their labels and their scaling, for telling
// whether data has changed. It is the same whichever file format they came from, and empty for a
// nil data set.
func (d *Dataset) Fingerprint() string {
	if d == nil {
		return ""
	}
	// Processors compute these two at the speed of memory. Together they give 64 bits.
	first, second := crc32.NewIEEE(), crc32.New(crc32.MakeTable(crc32.Castagnoli))
	both, e := io.MultiWriter(first, second), d.Encoding
	fmt.Fprintf(both, "%v %q", e.Shape, d.Classes)
	for _, raw := range [][]byte{device.Bytes(e.Mean), device.Bytes(e.Deviation), device.Bytes(d.Labels), d.Pixels, device.Bytes(d.Features)} {
		for piece := range slices.Chunk(raw, 1<<17) {
			_, _ = both.Write(piece) // a hash never fails
		}
	}
	return fmt.Sprintf("%08x%08x", first.Sum32(), second.Sum32())
}

// raw is the memory of the rows.
func (d *Dataset) raw() []byte {
	if d.Encoding.Pixels {
		return d.Pixels
	}
	return device.Bytes(d.Features)
}
