// Package data holds labelled rows in the form that a model trains on, and the encoding that turns
// a user's tables, arrays and images into such rows.
package data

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
