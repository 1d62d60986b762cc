package parity

import (
	"bytes"
	"fmt"
	"math"
	"slices"

	"github.com/kiln/kiln/device"
)

// stateRounding is the error, as a share of its norm, that merely storing changed state may add.
const stateRounding = 2e-7

// fewElements is a length below which a value's sums may all nearly cancel by chance, which leaves its
// norm no measure of their rounding.
const fewElements = 8

// compare returns the largest error in the buffers that a plan wrote, going from before to got
// where the reference went to want.
func compare(plan *device.Plan, before, got, want state) (worst float64, err error) {
	for _, op := range plan.Ops {
		writes, _ := op.Operands()
		for n, v := range writes {
			if v == device.None || got[v-1] == nil {
				continue
			}
			var distance float64
			switch op.(type) {
			case device.Advance:
				distance = mismatch(!bytes.Equal(got[v-1], want[v-1]))
			case device.Tally:
				distance = totalsDistance(got[v-1], want[v-1])
			case device.Update:
				distance = changeDistance(before.floats(v), got.floats(v), want.floats(v))
			default:
				distance = ratio(between(got.floats(v), want.floats(v)), norm(want.floats(v)))
			}
			if !(distance <= Tolerance) { // so that NaN fails
				err := fmt.Errorf("output %d of %T, of %d elements, is off by %.2g; the limit is %g",
					n+1, op, plan.At(v).Len, distance, Tolerance)
				if plan.At(v).Len < fewElements && distance < 100*Tolerance {
					err = tooClose{err}
				}
				return 0, err
			}
			worst = max(worst, distance)
		}
	}
	return worst, nil
}

func changeDistance(before, got, want []float32) float64 {
	return ratio(max(0, between(got, want)-stateRounding*norm(want)), between(before, want))
}

func totalsDistance(got, want []byte) (worst float64) {
	for i, w := range device.View[device.Totals](want) {
		g := device.View[device.Totals](got)[i]
		worst = max(worst, mismatch(g.Hits != w.Hits || g.Rows != w.Rows || g.Diverged != w.Diverged))
		if w.Diverged == 0 {
			worst = max(worst, ratio(math.Abs(g.Loss-w.Loss), math.Abs(w.Loss)))
		}
	}
	return worst
}

func mismatch(differs bool) float64 {
	if differs {
		return math.Inf(1)
	}
	return 0
}

// ratio is a/b, with 0 for 0/0.
func ratio(a, b float64) float64 {
	if a == 0 {
		return 0
	}
	return a / b
}

// between is the Euclidean distance between two arrays.
func between(a, b []float32) float64 {
	sum := 0.0
	for i := range a {
		d := float64(a[i]) - float64(b[i])
		sum += d * d
	}
	return math.Sqrt(sum)
}

func norm(a []float32) float64 { return between(a, make([]float32, len(a))) }

// kinkInput is the value at whose zeros or ties an operation's gradient jumps, or None.
func kinkInput(op device.Op) device.Value {
	if relu, ok := op.(device.Unary); ok && relu.Fn == device.ReLU {
		return relu.X
	}
	if pool, ok := op.(device.MaxPool); ok {
		return pool.X
	}
	return device.None
}

// exposed marks a value for load to give a buffer to.
type exposed struct{ device.Buffer }

// exposeKinks returns a copy of a plan in which nearKink can see the values that it needs.
func exposeKinks(plan *device.Plan) *device.Plan {
	open := &device.Plan{Values: slices.Clone(plan.Values), Ops: plan.Ops}
	for _, op := range plan.Ops {
		if v := kinkInput(op); v != device.None && open.At(v).Scratch() {
			open.At(v).Buffer = exposed{}
		}
	}
	return open
}

// nearKink reports whether, in the reference's step, rounding could have changed which side of zero a
// ReLU's input fell on, or which element of a pooling window won.
func nearKink(plan *device.Plan, s state) bool {
	for _, op := range plan.Ops {
		v := kinkInput(op)
		if v == device.None || !plan.At(v).Scratch() {
			continue
		}
		x := s.floats(v)
		rounding := 2e-6 * norm(x) / math.Sqrt(float64(len(x)))
		gaps := x
		if pool, ok := op.(device.MaxPool); ok {
			gaps = poolGaps(x, pool.PoolShape)
		}
		if slices.ContainsFunc(gaps, func(g float32) bool { return g != 0 && math.Abs(float64(g)) < rounding }) {
			return true
		}
	}
	return false
}

// poolGaps gives each pooled element's distance below the largest of its window.
func poolGaps(x []float32, s device.PoolShape) (gaps []float32) {
	out, window := s.Result(), make([]float32, s.Size*s.Size)
	for i := range out.Len() {
		channel, pixel := i%out.Channels, i/out.Channels
		n, row, col := pixel/out.Width/out.Height, pixel/out.Width%out.Height*s.Size, pixel%out.Width*s.Size
		for k := range window {
			window[k] = x[((n*s.In.Height+row+k/s.Size)*s.In.Width+col+k%s.Size)*s.In.Channels+channel]
		}
		largest := slices.Max(window)
		for _, v := range window {
			gaps = append(gaps, largest-v)
		}
	}
	return gaps
}
