package parity

import (
	"math"

	"github.com/kiln/kiln/device"
)

// Cases lists every operation on awkward sizes: 1, primes, whole tiles and one past a tile.
func Cases() []Case {
	var l list
	for _, family := range []func(){
		l.matMul, l.biasAdd, l.softmax, l.crossEntropy, l.update, l.gather, l.accuracy, l.tally,
		l.conv, l.pool, l.dropout, l.warp, l.unary, l.binary, l.axes,
	} {
		family()
	}
	return l
}

var (
	lengths  = []int{1, 7, 33, 1024, 4099, 70001}
	matrices = []struct{ Rows, Cols int }{{1, 1}, {1, 10}, {100, 10}, {37, 7}, {5, 33}, {129, 64}, {3, 1031}, {2053, 3}}
)

func (l *list) unary() {
	ranges := map[device.UnaryFn][][2]float32{
		device.Sigmoid: {{-4, 4}, {-120, 120}, {-30, -20}},
		device.Tanh:    {{-4, 4}, {-120, 120}, {-1e-3, 1e-3}},
		device.Exp:     {{-4, 4}, {-200, 3}, {60, 80}},
		device.Log:     {{0.01, 4}, {1e-30, 1e-20}, {0.99, 1.01}},
		device.Sqrt:    {{0, 4}},
	}
	for fn := range device.Sqrt + 1 {
		spans := ranges[fn]
		if spans == nil {
			spans = [][2]float32{{-4, 4}}
		}
		for i, n := range lengths {
			span := spans[i%len(spans)]
			l.add(fn.String(), []any{n, span}, n, func(b *builder) device.Op {
				return device.Unary{Out: b.out(n), X: b.uniform(n, span[0], span[1]), Len: n, Fn: fn}
			})
		}
	}
	for _, n := range lengths {
		l.add("affine", n, n, func(b *builder) device.Op {
			return device.Affine{Out: b.out(n), X: b.signed(n), Len: n, Scale: -1.7, Shift: 0.3}
		})
	}
}

func (l *list) binary() {
	for fn := range device.TanhGrad + 1 {
		for _, n := range lengths {
			l.add(fn.String(), n, n, func(b *builder) device.Op {
				op := device.Binary{Out: b.out(n), A: b.signed(n), B: b.uniform(n, 0.1, 0.9), Len: n, Fn: fn}
				if fn >= device.Max && fn <= device.ReLUGrad {
					op.A, op.B = b.whole(n, -2, 2), b.whole(n, -2, 2)
				}
				return op
			})
		}
	}
}

func (l *list) axes() {
	for _, sizes := range [][3]int{{1, 1, 1}, {1, 4099, 1}, {100, 10, 1}, {3, 1031, 1}, {7, 5, 3}, {2, 33, 65}, {5, 1, 17}} {
		axis := device.Axis{Outer: sizes[0], Count: sizes[1], Inner: sizes[2]}
		few := axis.Outer * axis.Inner
		many := few * axis.Count
		l.add("broadcast", axis, many, func(b *builder) device.Op {
			return device.Broadcast{Out: b.out(many), X: b.signed(few), Axis: axis}
		})
		l.add("sum", axis, many, func(b *builder) device.Op {
			return device.Reduce{Out: b.out(few), X: b.signed(many), Axis: axis, Fn: device.Sum}
		})
		for _, fn := range []device.ReduceFn{device.Largest, device.ArgMax} {
			l.add(fn.String(), axis, many, func(b *builder) device.Op {
				return device.Reduce{Out: b.out(few), X: b.whole(many, -20, -3), Axis: axis, Fn: fn}
			})
		}
	}
}

func (l *list) dropout() {
	for i, n := range lengths {
		rate := []float32{0, 0.5, 0.1, 0.9}[i%4]
		l.add("dropout", []any{n, rate}, n, func(b *builder) device.Op {
			return device.Dropout{Out: b.out(n), X: b.signed(n), Step: b.counter(int64(i) << 31), Len: n, Rate: rate, Seed: b.Uint64()}
		})
	}
}

func (l *list) gather() {
	type sizes struct {
		Rows, Batch, Width int
		Step               int64
	}
	for _, s := range []sizes{{1, 3, 1, 0}, {5, 37, 3, 2}, {1009, 100, 784, 10}, {257, 33, 17, 1 << 33}, {64, 64, 130, 7}} {
		for _, shuffle := range []bool{false, true} {
			for _, kind := range []string{"bytes", "floats"} {
				l.add("gather", []any{s, kind, shuffle}, s.Batch*s.Width, func(b *builder) device.Op {
					op := device.Gather{
						Out: b.out(s.Batch * s.Width), Width: s.Width, Scale: 0.013, Shift: -0.42,
						Order: device.Order{Step: b.counter(s.Step), Rows: s.Rows, Batch: s.Batch, Shuffle: shuffle, Seed: b.Uint64()},
					}
					if kind == "bytes" {
						op.Data = bind(b, device.Byte, s.Rows*s.Width, func() byte { return byte(b.Uint32()) })
					} else {
						op.Data = b.signed(s.Rows * s.Width)
					}
					return op
				})
			}
		}
	}
	for _, step := range []int64{0, math.MaxUint32} {
		l.add("advance", step, 1, func(b *builder) device.Op { return device.Advance{Step: b.counter(step)} })
	}
}

func (l *list) warp() {
	for _, s := range []device.Images{images(1, 1, 1, 1), images(9, 28, 28, 1), images(5, 13, 17, 3), images(2, 33, 7, 2)} {
		l.add("warp", s, s.Len(), func(b *builder) device.Op {
			return device.Warp{
				Out: b.out(s.Len()), X: b.uniform(s.Len(), 0, 1), Step: b.counter(5), Images: s,
				Shift: 2.5, Rotate: 0.3, Zoom: 0.15, Fill: -0.4, Seed: b.Uint64(),
			}
		})
	}
}

func (l *list) update() {
	type setting struct {
		Len, Models, Cols int
		Step              int64
		Curve             device.Curve
		Decay             float32
	}
	for rule := range device.AdamW + 1 {
		for _, s := range []setting{
			{1, 1, 1, 0, device.Constant, 0},
			{4099, 1, 4099, 0, device.Constant, 0},
			{7840, 1, 7840, 3, device.OneCycle, 0.1},
			{70001, 1, 70001, 57, device.OneCycle, 0.1},
			{33 * 5 * 7, 5, 7, 41, device.Cosine, 0.1},
		} {
			l.add(rule.String()+"-update", s, s.Len, func(b *builder) device.Op {
				op := device.Update{
					Weights: b.signed(s.Len), Grad: b.signed(s.Len), Step: b.counter(s.Step),
					Rate: b.uniform(s.Models, 0.2, 0.9), Decay: b.uniform(s.Models, 0, s.Decay),
					Len: s.Len, Models: s.Models, Cols: s.Cols,
					Optimizer: device.Optimizer{
						Rule: rule, Beta1: 0.9, Beta2: 0.999, Epsilon: 1e-8,
						Schedule: device.Schedule{Curve: s.Curve, Steps: 100, Warmup: 0.3},
					},
				}
				size := float32(min(s.Step, 1)) // the first step starts from no state
				if rule.States() > 0 {
					op.First = b.uniform(s.Len, -size, size)
				}
				if rule.States() > 1 {
					op.Second = b.uniform(s.Len, size/1000, size/100)
				}
				return op
			})
		}
	}
	l.add("adam-update", "vanishing state", 33, func(b *builder) device.Op {
		return device.Update{
			Weights: b.signed(33), Grad: b.uniform(33, -1e-31, 1e-31), Step: b.counter(9),
			First: b.uniform(33, -1e-30, 1e-30), Second: b.uniform(33, 0, 1e-30),
			Rate: b.uniform(1, 0.2, 0.9), Decay: b.uniform(1, 0, 0), Len: 33, Models: 1, Cols: 33,
			Optimizer: device.Optimizer{Rule: device.Adam, Beta1: 0.9, Beta2: 0.999, Epsilon: 1e-8},
		}
	})
}
