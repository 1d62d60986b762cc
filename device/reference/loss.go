package reference

import (
	"math"
	"slices"

	"github.com/kiln/kiln/device"
	"github.com/kiln/kiln/device/internal/host"
)

// logSoftmax returns the function that gives log softmax(z) at an index.
func logSoftmax(z []float32) func(c int) float64 {
	largest, sum := float64(slices.Max(z)), 0.0
	for _, v := range z {
		sum += math.Exp(float64(v) - largest)
	}
	logSum := math.Log(sum)
	return func(c int) float64 { return float64(z[c]) - largest - logSum }
}

func softmax(m *host.Values, op device.Softmax) {
	out, x := m.Floats(op.Out), m.Floats(op.X)
	for r := range op.Rows {
		logP := logSoftmax(x[r*op.Cols:][:op.Cols])
		for c := range op.Cols {
			v := logP(c)
			if !op.Log {
				v = math.Exp(v)
			}
			out[r*op.Cols+c] = float32(v)
		}
	}
}

// eachScore calls visit for each model's logits z on each row that has a label; i counts both.
func eachScore(m *host.Values, s device.Scores, visit func(i int, z []float32, label int)) {
	logits, labels := m.Floats(s.Logits), m.Floats(s.Labels)
	for i := range s.Rows * s.Models {
		if label := int(labels[i/s.Models]); label >= 0 {
			visit(i, logits[i*s.Outputs:][:s.Outputs], label)
		}
	}
}

// target is t for output c of a row with the given label.
func target(o device.Objective, label, c int) float64 {
	on, off := o.Targets()
	if o.Outputs == 1 {
		c = 1
	}
	if c == label {
		return float64(on)
	}
	return float64(off)
}

func classWeight(m *host.Values, o device.Objective, label int) float64 {
	if o.Weights == device.None {
		return 1
	}
	return float64(m.Floats(o.Weights)[label])
}

func crossEntropy(m *host.Values, op device.CrossEntropy) {
	out := m.Floats(op.Out)
	clear(out)
	eachScore(m, op.Scores, func(i int, z []float32, label int) {
		loss, logP := 0.0, logSoftmax(z)
		for c := range z {
			if t, x := target(op.Objective, label, c), float64(z[c]); op.Sigmoid {
				loss += max(x, 0) + math.Log1p(math.Exp(-math.Abs(x))) - t*x
			} else if t > 0 {
				loss -= t * logP(c)
			}
		}
		out[i] = float32(loss * classWeight(m, op.Objective, label))
	})
}

func crossEntropyGrad(m *host.Values, op device.CrossEntropyGrad) {
	out, grad := m.Floats(op.Out), m.Floats(op.Grad)
	clear(out)
	eachScore(m, op.Scores, func(i int, z []float32, label int) {
		scale, logP := float64(grad[i])*classWeight(m, op.Objective, label), logSoftmax(z)
		for c := range z {
			p := math.Exp(logP(c))
			if op.Sigmoid {
				p = sigmoid(float64(z[c]))
			}
			out[i*op.Outputs+c] = float32((p - target(op.Objective, label, c)) * scale)
		}
	})
}

func accuracy(m *host.Values, op device.Accuracy) {
	out := m.Floats(op.Out)
	clear(out)
	eachScore(m, op.Scores, func(i int, z []float32, label int) {
		if op.Outputs == 1 {
			z = []float32{0, z[0]}
		}
		out[i] = float32(when(slices.Index(z, slices.Max(z)) == label, 1))
	})
}

func tally(m *host.Values, op device.Tally) {
	losses, hits, step := m.Floats(op.Loss), m.Floats(op.Hits), *m.Counter(op.Step)
	for model := range op.Models {
		t, loss := &m.Totals(op.Totals)[model], 0.0
		for r := range op.Counted(step) {
			loss += float64(losses[r*op.Models+model])
			if op.Hits != device.None {
				t.Hits += int64(hits[r*op.Models+model])
			}
			t.Rows++
		}
		t.Loss += loss
		if t.Diverged == 0 && (math.IsNaN(loss) || math.IsInf(loss, 0)) {
			t.Diverged = step + 1
		}
	}
}
