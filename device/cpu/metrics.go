package cpu

import (
	"math"

	"github.com/kiln/kiln/device"
)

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

// tally returns a function that runs the operation on the given losses, for the models from first on.
func (c *compiler) tally(op device.Tally, first int, losses []float32) func() {
	totals, hits, step := c.values.Totals(op.Totals)[first:], c.values.Floats(op.Hits), c.values.Counter(op.Step)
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
