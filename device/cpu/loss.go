package cpu

import (
	"slices"

	"github.com/kiln/kiln/device"
	"github.com/kiln/kiln/device/cpu/internal/simd"
)

// strip is scratch for the logits of several items, where an item is one model on one row. It holds
// them transposed, a class to a row, so that vectors run across items.
type strip struct {
	classes, width         int
	z, spare               span
	scale, largest, logSum span
	class, weight, loss    span
}

const widestStrip = 8 * cacheLine

// noClass is the largest label that is not a class, for each item of a strip.
var noClass = slices.Repeat([]float32{-1}, widestStrip)

func (s *stage) reserveStrip(classes int) strip {
	t := strip{classes: classes, width: min(widestStrip, max(1, 256/classes)*cacheLine)}
	t.z, t.spare = s.reserve(classes*t.width), s.reserve(classes*t.width)
	for _, row := range []*span{&t.scale, &t.largest, &t.logSum, &t.class, &t.weight, &t.loss} {
		*row = s.reserve(t.width)
	}
	return t
}

func (t *strip) columns(s scratch, items int) simd.Columns {
	return simd.Columns{
		Scale: s.floats(t.scale)[:items], Class: s.floats(t.class)[:items],
		Largest: s.floats(t.largest), LogSum: s.floats(t.logSum), Loss: s.floats(t.loss)[:items],
	}
}

// softmaxCost is the cost of a softmax or a loss.
func (c *compiler) softmaxCost(items, classes int) int { return items * (10 + 20*classes/c.Lanes) }

func (c *compiler) softmax(op device.Softmax) {
	out, x := matrix(c.values.Floats(op.Out), op.Cols), matrix(c.values.Floats(op.X), op.Cols)
	s := stage{name: "softmax", cost: c.softmaxCost(op.Rows, op.Cols)}
	t := s.reserveStrip(op.Cols)
	c.add(s.over(op.Rows, cacheLine, func(from, to int, s scratch) {
		for ; from < to; from += t.width {
			n := min(t.width, to-from)
			z, columns := s.matrix(t.z, t.width), t.columns(s, n)
			c.Transpose(z, x.From(from, 0), n, op.Cols)
			fill(columns.Scale, 1)
			c.Softmax(z, op.Cols, columns)
			if !op.Log {
				c.Transpose(out.From(from, 0), z, op.Cols, n)
				continue
			}
			for i := range n {
				row := out.Row(from+i, op.Cols)
				c.Affine(row, x.Row(from+i, op.Cols), 1, -columns.Largest[i])
				c.Affine(row, row, 1, -columns.LogSum[i])
			}
		}
	}))
}

// scorer finds the losses of an Objective and their gradients, which share most of their arithmetic.
type scorer struct {
	*compiler
	strip
	device.Objective
	on, off         float32
	labels, weights []float32

	losses []float32 // for each item; may be nil
	grads  []float32 // the gradient of each item's loss, or nil if it is the same for all
	grad   float32
}

// scorer reserves its scratch in the stage that will use it.
func (c *compiler) scorer(s *stage, o device.Objective, labels []float32) *scorer {
	on, off := o.Targets()
	s.cost += c.softmaxCost(o.Rows*o.Models, o.Outputs)
	return &scorer{
		compiler: c, strip: s.reserveStrip(o.Outputs), Objective: o,
		on: on, off: off, labels: labels, weights: c.values.Floats(o.Weights),
	}
}

// score finds the losses of a range of items, and the gradients of their logits unless out is nil.
func (sc *scorer) score(out, logits []float32, from, to int, s scratch) {
	for ; from < to; from += sc.width {
		n := min(sc.width, to-from)
		z := s.matrix(sc.z, sc.width)
		sc.Transpose(z, matrix(logits[from*sc.classes:], sc.classes), n, sc.classes)
		sc.scoreStrip(from, n, s)
		if out != nil {
			sc.Transpose(matrix(out[from*sc.classes:], sc.classes), z, sc.classes, n)
		}
	}
}

// scoreStrip finds the losses of the n items in the strip, and replaces their logits with gradients.
func (sc *scorer) scoreStrip(first, n int, s scratch) {
	c, weights := sc.columns(s, n), s.floats(sc.weight)[:n]
	c.On, c.Off = sc.on, sc.off
	sc.lookUp(c.Class, weights, first)
	if sc.grads != nil {
		sc.Binary[device.Mul](c.Scale, weights, sc.grads[first:])
	} else {
		sc.Affine(c.Scale, weights, sc.grad, 0)
	}
	if sc.Sigmoid {
		sc.sigmoidStrip(c, s)
	} else {
		sc.Softmax(s.matrix(sc.z, sc.width), sc.classes, c)
	}
	if sc.losses != nil {
		sc.Binary[device.Mul](c.Loss, c.Loss, weights)
		sc.Binary[device.ReLUGrad](sc.losses[first:][:n], c.Loss, weights) // 0, not NaN, for no class
	}
}

// lookUp finds two things for each item: the logit whose target is "on", or a negative number if there is
// none, and the weight of its class, which is 0 if the model lacks it.
func (sc *scorer) lookUp(classes, weights []float32, first int) {
	if sc.Models == 1 {
		copy(classes, sc.labels[first:])
	} else {
		for i, row := 0, first/sc.Models; i < len(classes); row++ {
			end := min((row+1)*sc.Models-first, len(classes))
			fill(classes[i:end], sc.labels[row])
			i = end
		}
	}
	sc.Binary[device.Greater](weights, classes, noClass)
	if sc.weights != nil {
		for i, class := range classes {
			weights[i] *= sc.weights[max(int(class), 0)]
		}
	}
	if sc.classes == 1 {
		sc.Affine(classes, classes, 1, -1)
	}
}

// sigmoidStrip negates the logit of the label's class and takes 1 − on as its target, which is the
// same loss, so that a confident answer is a small softplus rather than a difference of large numbers.
func (sc *scorer) sigmoidStrip(c simd.Columns, s scratch) {
	z, terms, extra := s.floats(sc.z), s.floats(sc.spare), 1-c.On-c.Off
	for i, class := range c.Class {
		c.Loss[i] = 0
		if place := int(class)*sc.width + i; place >= 0 {
			c.Loss[i], z[place] = extra*z[place], -z[place]
		}
	}
	sc.Softplus(terms, z)
	sc.sumRows(c.Loss, c.Loss, matrix(terms, sc.width), sc.classes)
	if c.Off != 0 {
		sc.Affine(terms, z, -c.Off, 0)
		sc.sumRows(c.Loss, c.Loss, matrix(terms, sc.width), sc.classes)
	}
	sc.Unary[device.Sigmoid](z, z)
	sc.Affine(z, z, 1, -c.Off)
	for class := range sc.classes {
		row := z[class*sc.width:][:len(c.Scale)]
		sc.Binary[device.Mul](row, row, c.Scale)
	}
	for i, class := range c.Class {
		if place := int(class)*sc.width + i; place >= 0 {
			z[place] = extra*c.Scale[i] - z[place]
		}
	}
}

func (c *compiler) crossEntropy(op device.CrossEntropy) {
	s := stage{name: "cross-entropy"}
	sc, logits := c.scorer(&s, op.Objective, c.values.Floats(op.Labels)), c.values.Floats(op.Logits)
	sc.losses = c.values.Floats(op.Out)
	c.add(s.over(op.Rows*op.Models, cacheLine, func(from, to int, s scratch) { sc.score(nil, logits, from, to, s) }))
}

func (c *compiler) crossEntropyGrad(op device.CrossEntropyGrad) {
	s := stage{name: "cross-entropy-grad"}
	sc := c.scorer(&s, op.Objective, c.values.Floats(op.Labels))
	out, logits := c.values.Floats(op.Out), c.values.Floats(op.Logits)
	sc.grads = c.values.Floats(op.Grad)
	c.add(s.over(op.Rows*op.Models, cacheLine, func(from, to int, s scratch) {
		sc.score(out, logits, from, to, s)
		for i := from; i < to; i++ {
			if sc.labels[i/op.Models] < 0 { // its weight of 0 does not clear a NaN
				clear(out[i*op.Outputs:][:op.Outputs])
			}
		}
	}))
}
