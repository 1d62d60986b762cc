package cpu

import (
	"math"

	"github.com/kiln/kiln/device"
	"github.com/kiln/kiln/device/cpu/internal/simd"
)

// strip is scratch for the logits of several items, where an item is one model on one row. It holds
// them transposed, a class to a row, so that vectors run across items.
type strip struct {
	classes, width         int
	z, spare               span
	scale, largest, logSum span
	places, weight, loss   span
}

func (s *stage) reserveStrip(classes int) strip {
	t := strip{classes: classes, width: max(1, min(8, 256/classes)) * cacheLine}
	t.z, t.spare = s.reserve(classes*t.width), s.reserve(classes*t.width)
	for _, row := range []*span{&t.scale, &t.largest, &t.logSum, &t.places, &t.weight, &t.loss} {
		*row = s.reserve(t.width)
	}
	return t
}

func (t *strip) columns(s scratch, items int) simd.Columns {
	return simd.Columns{Scale: s.floats(t.scale)[:items], Largest: s.floats(t.largest), LogSum: s.floats(t.logSum)}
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
	places, weights, scale := s.ints(sc.places)[:n], s.floats(sc.weight)[:n], s.floats(sc.scale)[:n]
	sc.lookUp(places, weights, first)
	if sc.grads != nil {
		sc.Binary[device.Mul](scale, weights, sc.grads[first:])
	} else {
		sc.Affine(scale, weights, sc.grad, 0)
	}
	losses := s.floats(sc.loss)[:n]
	if sc.Sigmoid {
		sc.sigmoidStrip(losses, places, scale, s)
	} else {
		sc.softmaxStrip(losses, places, scale, s)
	}
	if sc.losses != nil {
		sc.Binary[device.Mul](losses, losses, weights)
		sc.Binary[device.ReLUGrad](sc.losses[first:][:n], losses, weights) // 0, not NaN, for no class
	}
}

// lookUp finds two things for each item: the place in the strip of the logit whose target is "on", or a
// negative number if there is none, and the weight of its class, which is 0 if the model lacks it.
func (sc *scorer) lookUp(places []int32, weights []float32, first int) {
	models, width := sc.Models, sc.width
	labels, left := sc.labels[first/models:], models-first%models
	for i := 0; i < len(places); labels, left = labels[1:], models {
		label, weight := int(labels[0]), float32(1)
		if label < 0 {
			weight = 0
		} else if sc.weights != nil {
			weight = sc.weights[label]
		}
		if sc.classes == 1 {
			label--
		}
		for end := min(i+left, len(places)); i < end; i++ {
			places[i], weights[i] = int32(label*width+i), weight
		}
	}
}

func (sc *scorer) softmaxStrip(losses []float32, places []int32, scale []float32, s scratch) {
	n, z, total, peak := len(places), s.floats(sc.z), s.floats(sc.spare), sc.on-sc.off
	for i, place := range places {
		losses[i] = z[max(place, 0)]
	}
	if sc.off != 0 {
		sc.sumRows(total[:n], nil, matrix(z, sc.width), sc.classes)
	}
	columns := sc.columns(s, n)
	columns.Offset = sc.off
	sc.Softmax(matrix(z, sc.width), sc.classes, columns)
	largest, logSum := columns.Largest[:n], columns.LogSum[:n]
	for i, place := range places {
		losses[i] = logSum[i] + peak*(largest[i]-losses[i])
		if place >= 0 {
			z[place] -= peak * scale[i]
		}
	}
	for i := 0; sc.off != 0 && i < n; i++ {
		losses[i] += sc.off * (float32(sc.classes)*largest[i] - total[i])
	}
}

// sigmoidStrip negates the logit of the label's class and takes 1 − on as its target, which is the
// same loss, so that a confident answer is a small softplus rather than a difference of large numbers.
func (sc *scorer) sigmoidStrip(losses []float32, places []int32, scale []float32, s scratch) {
	z, terms, extra := s.floats(sc.z), s.floats(sc.spare), 1-sc.on-sc.off
	for i, place := range places {
		if losses[i] = 0; place >= 0 {
			losses[i], z[place] = extra*z[place], -z[place]
		}
	}
	sc.Softplus(terms, z)
	sc.sumRows(losses, losses, matrix(terms, sc.width), sc.classes)
	if sc.off != 0 {
		sc.Affine(terms, z, -sc.off, 0)
		sc.sumRows(losses, losses, matrix(terms, sc.width), sc.classes)
	}
	sc.Unary[device.Sigmoid](z, z)
	sc.Affine(z, z, 1, -sc.off)
	for class := range sc.classes {
		row := z[class*sc.width:][:len(scale)]
		sc.Binary[device.Mul](row, row, scale)
	}
	for i, place := range places {
		if place >= 0 {
			z[place] = extra*scale[i] - z[place]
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
	c.add(s.over(op.Rows*op.Models, cacheLine, func(from, to int, s scratch) { sc.score(out, logits, from, to, s) }))
}

func (c *compiler) accuracy(op device.Accuracy) {
	out, labels := c.values.Floats(op.Out), c.values.Floats(op.Labels)
	logits := matrix(c.values.Floats(op.Logits), op.Outputs)
	c.eachRow("accuracy", op.Rows*op.Models, 4*op.Outputs, func(i int) {
		if out[i] = 0; chosen(logits.Row(i, op.Outputs), int(labels[i/op.Models])) {
			out[i] = 1
		}
	})
}

// chosen reports whether logits choose a class. Its branches are easy to predict while they mostly do.
func chosen(z []float32, class int) bool {
	if len(z) == 1 {
		return class == 0 && z[0] <= 0 || class == 1 && z[0] > 0
	}
	if class < 0 || class >= len(z) {
		return false
	}
	for i, other := range z {
		if !(other < z[class]) && (i < class || other != z[class]) {
			return false
		}
	}
	return true
}

// tally returns a function that runs the operation on the given losses.
func (c *compiler) tally(op device.Tally, losses []float32) func() {
	totals, hits, step := c.values.Totals(op.Totals), c.values.Floats(op.Hits), c.values.Counter(op.Step)
	return func() {
		rows := op.Counted(*step)
		if rows == 0 {
			return
		}
		c.fetch(losses)
		for model := range op.Models {
			t, loss := &totals[model], sum(losses[model:rows*op.Models], op.Models)
			t.Loss += loss
			t.Rows += int64(rows)
			if hits != nil {
				t.Hits += int64(sum(hits[model:rows*op.Models], op.Models))
			}
			if t.Diverged == 0 && (math.IsNaN(loss) || math.IsInf(loss, 0)) {
				t.Diverged = *step + 1
			}
		}
	}
}
