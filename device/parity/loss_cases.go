package parity

import (
	"math"

	"github.com/kiln/kiln/device"
)

// scoreSizes are the batches that the losses and the accuracy are checked on.
var scoreSizes = []struct{ Rows, Models, Outputs int }{
	{1, 1, 2}, {100, 1, 10}, {37, 1, 7}, {41, 1, 1}, {9, 1, 33}, {7, 1, 1031}, {13, 5, 3}, {300, 2, 16}, {11, 3, 1},
}

// labels draws classes for rows with the given number of outputs. A batch of several has unseen ones.
func (b *builder) labels(rows, outputs int) device.Value {
	return b.whole(rows, -min(rows-1, 1), max(outputs, 2)-1)
}

func (l *list) softmax() {
	for _, s := range matrices {
		n := s.Rows * s.Cols
		for _, centre := range []float32{0, 500, -500} { // far from zero, a naive exponential overflows
			for log, group := range []string{"softmax", "log-softmax"} {
				l.add(group, []any{s, centre}, n, func(b *builder) device.Op {
					return device.Softmax{Out: b.out(n), X: b.uniform(n, centre-5, centre+5), Rows: s.Rows, Cols: s.Cols, Log: log == 1}
				})
			}
		}
	}
}

func (l *list) crossEntropy() {
	type variant struct {
		Sigmoid, Weighted bool
		Smoothing, Spread float32
	}
	for _, s := range scoreSizes {
		for _, v := range []variant{{false, false, 0, 2}, {false, true, 0.1, 200}, {true, false, 0, 2}, {true, true, 0.1, 200}} {
			if s.Outputs == 1 && !v.Sigmoid {
				continue
			}
			losses, logits := s.Rows*s.Models, s.Rows*s.Models*s.Outputs
			objective := func(b *builder) device.Objective {
				o := device.Objective{Sigmoid: v.Sigmoid, Smoothing: v.Smoothing, Scores: device.Scores{
					Logits: b.uniform(logits, -v.Spread, v.Spread), Labels: b.labels(s.Rows, s.Outputs),
					Rows: s.Rows, Models: s.Models, Outputs: s.Outputs,
				}}
				if v.Weighted {
					o.Weights = b.uniform(max(s.Outputs, 2), 0.2, 3)
				}
				return o
			}
			l.add("cross-entropy", []any{s, v}, logits, func(b *builder) device.Op {
				return device.CrossEntropy{Out: b.out(losses), Objective: objective(b)}
			})
			l.add("cross-entropy-grad", []any{s, v}, logits, func(b *builder) device.Op {
				return device.CrossEntropyGrad{Out: b.out(logits), Grad: b.signed(losses), Objective: objective(b)}
			})
		}
	}
}

func (l *list) accuracy() {
	for _, s := range scoreSizes {
		n := s.Rows * s.Models
		l.add("accuracy", s, n, func(b *builder) device.Op {
			// Few labels and few values, so that hits and ties are both common.
			return device.Accuracy{Out: b.out(n), Scores: device.Scores{
				Logits: b.whole(n*s.Outputs, -1, 1), Labels: b.labels(s.Rows, min(s.Outputs, 3)),
				Rows: s.Rows, Models: s.Models, Outputs: s.Outputs,
			}}
		})
	}
}

func (l *list) tally() {
	for _, s := range []struct {
		Rows, Models, Limit int
		Hits                bool
		Largest             float64
	}{
		{1, 1, 0, false, 3},
		{100, 1, 0, true, 3},
		{1031, 3, 0, true, 3},
		{37, 5, 3*37 + 11, true, 3},
		{37, 1, 5, true, 3},
		{33, 2, 0, false, math.Inf(1)},
		{33, 2, 0, false, math.NaN()},
	} {
		n := s.Rows * s.Models
		l.add("tally", s, n, func(b *builder) device.Op {
			op := device.Tally{
				Totals: bind(b, device.Running, s.Models, func() device.Totals { return device.Totals{Loss: 1.5, Hits: 2, Rows: 3} }),
				Loss:   b.uniform(n, 0, float32(s.Largest)), Step: b.counter(3), Rows: s.Rows, Models: s.Models, Limit: s.Limit,
			}
			if s.Hits {
				op.Hits = b.whole(n, 0, 1)
			}
			return op
		})
	}
}
