package cpu

import (
	"github.com/kiln/kiln/device"
	"github.com/kiln/kiln/device/cpu/internal/simd"
	"github.com/kiln/kiln/device/random"
)

// elements adds a stage that visits n elements in ranges.
func (c *compiler) elements(name string, n int, visit func(from, to int)) {
	c.add(stage{name: name, cost: traffic(n)}.over(n, cacheLine, func(from, to int, _ scratch) { visit(from, to) }))
}

// eachRow adds a stage that visits the rows of a matrix.
func (c *compiler) eachRow(name string, rows, cols int, visit func(row int)) {
	c.add(stage{name: name, cost: rows * (10 + traffic(cols))}.each(rows, func(row int, _ scratch) { visit(row) }))
}

func (c *compiler) unary(op device.Unary) {
	out, x, f := c.values.Floats(op.Out), c.values.Floats(op.X), c.Unary[op.Fn]
	c.elements(op.Fn.String(), op.Len, func(from, to int) { f(out[from:to], x[from:to]) })
}

func (c *compiler) binary(op device.Binary) {
	out, a, b, f := c.values.Floats(op.Out), c.values.Floats(op.A), c.values.Floats(op.B), c.Binary[op.Fn]
	c.elements(op.Fn.String(), op.Len, func(from, to int) { f(out[from:to], a[from:to], b[from:to]) })
}

func (c *compiler) affine(op device.Affine) {
	out, x := c.values.Floats(op.Out), c.values.Floats(op.X)
	c.elements("affine", op.Len, func(from, to int) { c.Affine(out[from:to], x[from:to], op.Scale, op.Shift) })
}

func (c *compiler) dropout(op device.Dropout) {
	out, x, drop := c.values.Floats(op.Out), c.values.Floats(op.X), c.dropper(op)
	c.elements("dropout", op.Len, func(from, to int) { drop(out[from:to], x[from:to], from) })
}

// dropper returns a function that applies a dropout to its elements from first on.
func (c *compiler) dropper(op device.Dropout) func(dst, x []float32, first int) {
	step := c.values.Counter(op.Step)
	threshold, scale := random.Threshold(op.Rate), float32(1/(1-float64(op.Rate)))
	return func(dst, x []float32, first int) {
		key := uint64(random.Draw(op.Seed, *step))
		c.Dropout(dst, x, simd.Drop{Key: key, First: uint32(first), Threshold: threshold, Scale: scale})
	}
}

func (c *compiler) biasAdd(op device.BiasAdd) {
	out, x := matrix(c.values.Floats(op.Out), op.Cols), matrix(c.values.Floats(op.X), op.Cols)
	bias := c.values.Floats(op.Bias)
	c.eachRow("bias-add", op.Rows, op.Cols, func(i int) {
		c.Binary[device.Add](out.Row(i, op.Cols), x.Row(i, op.Cols), bias)
	})
}

func (c *compiler) broadcast(op device.Broadcast) {
	out, x, size := c.values.Floats(op.Out), c.values.Floats(op.X), op.Count*op.Inner
	c.eachRow("broadcast", op.Outer, size, func(i int) {
		copies := out[i*size:][:size]
		for n := copy(copies, x[i*op.Inner:][:op.Inner]); n < size; {
			n += copy(copies[n:], copies[:n])
		}
	})
}
