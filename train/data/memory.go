package data

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"gorgonia.org/tensor"

	"github.com/kiln/kiln/train/internal/cell"
	"github.com/kiln/kiln/train/internal/classes"
	"github.com/kiln/kiln/train/internal/layout"
	"github.com/kiln/kiln/train/internal/tensors"
)

// ClassName is a type whose values can name classes.
type ClassName interface {
	~string | ~bool | ~int | ~int8 | ~int16 | ~int32 | ~int64 | ~uint | ~uint8 | ~uint16 | ~uint32 | ~uint64
}

// FromFeatures makes a data set from a copy of values, which holds a row for each label, one after
// another. Rows are flat unless a shape of height, width and channels makes them images.
func FromFeatures[L ClassName](values []float32, labels []L, shape ...int) (*Dataset, error) {
	if len(shape) == 0 {
		shape = []int{len(values) / max(len(labels), 1)}
	}
	return withLabels(&Dataset{Encoding: Encoding{Shape: slices.Clone(shape)}, Features: slices.Clone(values)}, labels)
}

// FromPixels makes a data set from a copy of pixels, which holds an image for each label, in the
// order row, column, channel.
func FromPixels[L ClassName](pixels []byte, labels []L, height, width, channels int) (*Dataset, error) {
	encoding := Encoding{Shape: []int{height, width, channels}, Pixels: true}
	return withLabels(&Dataset{Encoding: encoding, Pixels: slices.Clone(pixels)}, labels)
}

// FromTensors makes a data set from a copy of x, which is N×F features, or images as N×H×W,
// N×H×W×C or N×C×H×W. Images of uint8 are pixels from 0 to 255; other images are left as they are.
// y holds N labels, as numbers, strings or one-hot rows.
func FromTensors(x, y tensor.Tensor) (*Dataset, error) {
	if x == nil || y == nil || x.Dims() == 0 || y.Dims() == 0 || y.Dims() > 2 {
		return nil, errors.New("a data set needs a tensor of rows, and a vector or matrix of labels")
	}
	rows := x.Shape()[0]
	if y.Shape()[0] != rows {
		return nil, fmt.Errorf("there are %d rows but %d labels", rows, y.Shape()[0])
	}
	shape, planar, err := layout.Row(x.Shape()[1:])
	if err != nil {
		return nil, err
	}
	d := &Dataset{Encoding: Encoding{Shape: shape}}
	if square := layout.Square(d.Encoding.Width()); x.Dtype() == tensor.Uint8 && (d.Encoding.Image() || square != nil) {
		if d.Encoding.Pixels = true; !d.Encoding.Image() {
			d.Encoding.Shape = square
		}
		d.Pixels, err = tensors.Append[byte](nil, x)
	} else {
		d.Features, err = tensors.Floats(x)
	}
	if err != nil {
		return nil, err
	}
	if planar {
		layout.Interleave(d.raw(), shape, rows)
	}
	if y.Dtype() == tensor.String {
		names := make([]string, rows)
		for row := range names {
			name, err := y.At([]int{row, 0}[:y.Dims()]...)
			if err != nil {
				return nil, fmt.Errorf("labels: %w", err)
			}
			names[row] = name.(string)
		}
		return withLabels(d, names)
	}
	values, err := tensors.Append[float64](nil, y)
	if err != nil {
		return nil, fmt.Errorf("labels: %w", err)
	}
	var index classes.Index
	d.Labels = make([]int32, rows)
	if row, err := index.Numbers(d.Labels, values, cell.Format); err != nil {
		return nil, fmt.Errorf("labels: row %d: %w", row+1, err)
	}
	return finish(d, index.Names)
}

func spell[L ClassName](label L) string { return strings.TrimSpace(fmt.Sprint(label)) }

func withLabels[L ClassName](d *Dataset, labels []L) (*Dataset, error) {
	var index classes.Index
	seen := map[L]int32{}
	d.Labels = make([]int32, len(labels))
	for row, label := range labels {
		class, known := seen[label]
		if !known {
			class = index.Name(spell(label))
			seen[label] = class
		}
		if d.Labels[row] = class; class == classes.None {
			return nil, fmt.Errorf("row %d has no label", row+1)
		}
	}
	return finish(d, index.Names)
}

// finish names the classes that the labels number, and checks the whole.
func finish(d *Dataset, names []string) (*Dataset, error) {
	if d.Classes = names; len(names) > MaxClasses {
		return nil, fmt.Errorf("there are more than %d classes", MaxClasses)
	}
	d.SortClasses()
	if err := d.Validate(); err != nil {
		return nil, err
	}
	if i, width := firstNotFinite(d.Features), d.Encoding.Width(); i >= 0 {
		return nil, fmt.Errorf("row %d: value %d is %s", i/width+1, i%width+1, flaw(float64(d.Features[i])))
	}
	return d, nil
}
