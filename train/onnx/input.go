package onnx

import (
	"slices"

	"github.com/kiln/kiln/device"
	"github.com/kiln/kiln/train/data"
)

// encode does to the input what an encoding does. It returns the shape of an input row, and for a table
// the names of its columns.
func (g *graph) encode(e *data.Encoding) (shape []int, columns []string) {
	shape = e.Shape
	if e.Image() {
		shape = []int{shape[2], shape[0], shape[1]}
	}
	switch {
	case e.Pixels:
		scale, shift := e.PixelScale()
		g.then("Mul", nil, g.constant("pixel_scale", nil, scale))
		if shift != 0 {
			g.then("Add", nil, g.constant("pixel_shift", nil, shift))
		}
	case e.Names() != nil:
		columns = g.table(e)
		shape = []int{len(columns)}
	default:
		g.standardise(e, shape)
	}
	return shape, columns
}

// standardise subtracts the mean in two parts, since one float32 may miss it by much of a deviation.
func (g *graph) standardise(e *data.Encoding, shape []int) {
	if e.Mean == nil {
		return
	}
	var mean, remainder, deviation []float32
	channels := e.Shape[len(e.Shape)-1]
	for i := range e.Mean {
		if pixels := len(e.Mean) / channels; e.Image() {
			i = i%pixels*channels + i/pixels
		}
		high := float32(e.Mean[i])
		mean, remainder = append(mean, high), append(remainder, float32(e.Mean[i]-float64(high)))
		deviation = append(deviation, float32(e.Deviation[i]))
	}
	g.then("Sub", nil, g.constant("mean", shape, mean...))
	g.then("Sub", nil, g.constant("mean_remainder", shape, remainder...))
	g.then("Div", nil, g.constant("deviation", shape, deviation...))
}

// table takes NaN for a missing number, which becomes the mean. A table of numbers alone comes in as it
// is, and the graph adds the features that mark what is missing.
func (g *graph) table(e *data.Encoding) (columns []string) {
	raw := !slices.ContainsFunc(e.Columns, func(c data.Column) bool { return c.Role == data.Category })
	names := e.Names()
	var sources []int32              // for each feature, its input
	var ifMissing, ifThere []float32 // its value if that is NaN, and its factor if not
	for _, c := range e.Columns {
		for i := range c.Width() {
			mark := float32(0)
			if raw && c.Marked && i == 1 {
				mark = 1
			} else {
				columns = append(columns, names[len(sources)])
			}
			sources, ifMissing, ifThere = append(sources, int32(len(columns)-1)), append(ifMissing, mark), append(ifThere, 1-mark)
		}
	}
	marks := len(columns) < len(sources)
	if marks {
		g.then("Gather", []message{integer("axis", 1)}, g.initializer("sources", int32Element, e.Shape, device.Bytes(sources)))
	}
	input := g.last
	g.standardise(e, e.Shape)
	if marks {
		g.then("Mul", nil, g.constant("if_there", e.Shape, ifThere...))
	}
	scaled := g.last
	g.node("IsNaN", "missing", nil, input)
	g.then("Where", nil, g.constant("if_missing", e.Shape, ifMissing...), scaled)
	return columns
}
