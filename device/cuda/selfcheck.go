//go:build cuda

package cuda

import (
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/kiln/kiln/device"
	"github.com/kiln/kiln/device/chain"
	"github.com/kiln/kiln/device/random"
)

// errFastPath marks a failure of the fast path alone.
var errFastPath = errors.New("the fast path failed its check")

// The largest difference allowed between the two paths, as a share of what the step changed. Where a
// ReLU's input or a pooling gap is within rounding of zero, two right paths send a gradient different
// ways, and among millions some always are.
const (
	smoothTolerance = 1e-4
	kinkedTolerance = 1e-2
)

// selfCheck takes one step of a net, at its real sizes but on fixed numbers of its own, on both its fast
// path and the plain kernels. A fault shows on any numbers, and bad luck does not, so it gets two draws.
func (g *gpu) selfCheck(plan *device.Plan, net *chain.Net) error {
	err := newTrial(g, plan, net, 1).run()
	if errors.Is(err, errFastPath) {
		err = newTrial(g, plan, net, 2).run()
	}
	return err
}

// trial is a plan cut down to its net, with no buffers of the user's.
type trial struct {
	gpu       *gpu
	plan      device.Plan
	seed      uint64
	contents  map[device.Value]func(x float32) float32 // from numbers in [−1, 1); others start as zeros
	results   []device.Value
	tolerance float64
	steps     int
}

func newTrial(g *gpu, plan *device.Plan, net *chain.Net, seed uint64) *trial {
	t := &trial{
		gpu: g, plan: device.Plan{Values: slices.Clone(plan.Values), Fuse: true}, seed: seed,
		contents: map[device.Value]func(float32) float32{}, tolerance: smoothTolerance, steps: 1,
	}
	for _, op := range plan.Ops {
		if gather, ok := op.(device.Gather); ok && !slices.Contains(net.Rest, op) {
			op = t.shortened(gather)
		}
		if !slices.Contains(net.Rest, op) {
			t.plan.Ops = append(t.plan.Ops, op)
		}
	}
	if net.Gather == nil {
		t.draw(net.Layers[0].In, 0, 1)
	}
	for _, l := range net.Layers {
		t.draw(l.Weights, 0, math.Sqrt(3/float64(l.Inputs)))
		t.draw(l.Bias, 0, 0.5)
	}
	if net.Training == nil {
		t.results = append(t.results, net.Layers[len(net.Layers)-1].Out)
	} else {
		t.train(net)
	}
	return t
}

func (t *trial) draw(v device.Value, centre, spread float64) {
	t.contents[v] = func(x float32) float32 { return float32(centre + spread*float64(x)) }
}

// shortened gives a gather a data set of one batch, which it scales to within [−1, 1].
func (t *trial) shortened(op device.Gather) device.Gather {
	data := t.plan.At(op.Data)
	op.Rows, op.Scale, op.Shift = op.Batch, 1, 0
	*data = device.Storage{Type: data.Type, Len: op.Rows * op.Width}
	if t.draw(op.Data, 0, 1); data.Type == device.Byte {
		t.draw(op.Data, 128, 127)
		op.Scale, op.Shift = 1.0/128, -1
	}
	return op
}

// train sets the optimizer's state so that each change is large beside rounding, and follows its gradient.
func (t *trial) train(net *chain.Net) {
	objective := net.Training.Objective
	classes := float64(max(objective.Outputs, 2))
	t.contents[net.Training.Labels.Data] = func(x float32) float32 { return float32(int(float64(x+1) / 2 * (classes - 1e-3))) }
	t.draw(objective.Weights, 1, 0.5)
	if len(net.Layers) == 1 {
		t.steps = 2 // in the persistent kernel one step hands over to the next, which can go wrong too
	}
	t.results = append(t.results, net.Training.Tally.Totals, net.Training.Step)
	for _, l := range net.Layers {
		for _, update := range []device.Update{l.UpdateWeights, l.UpdateBias} {
			t.draw(update.Rate, 0.2, 0.1)
			t.draw(update.Decay, 1e-3, 5e-4)
			t.draw(update.First, 0, 1e-4)
			t.draw(update.Second, 1e-4, 5e-5)
			t.results = append(t.results, []device.Value{update.Weights, update.First, update.Second}[:1+update.Rule.States()]...)
		}
		if l.Activation == device.ReLU || l.Pool > 1 {
			t.tolerance = kinkedTolerance
		}
	}
}

// start gives a value's contents before the step. A pattern of prime length is much quicker to repeat than
// millions of numbers are to draw, and lines up with no tile.
func (t *trial) start(v device.Value) []byte {
	const period = 8191
	s := t.plan.At(v)
	contents := make([]byte, s.Size())
	if from := t.contents[v]; from != nil {
		key, drawn := random.Draw(t.seed, int64(v)), min(s.Len, period)
		for i := range drawn {
			if x := from(key.Signed(uint32(i))); s.Type == device.Byte {
				contents[i] = byte(x)
			} else {
				device.View[float32](contents)[i] = x
			}
		}
		for done := drawn * s.Type.Size(); done < len(contents); done *= 2 {
			copy(contents[done:], contents[:done])
		}
	}
	return contents
}

func (t *trial) run() error {
	plain, err := t.step(false)
	defer t.free(plain)
	if err != nil {
		return err
	}
	fast, err := t.step(true)
	defer t.free(fast)
	if err != nil {
		return t.blame(err, plain)
	}
	for _, v := range t.results {
		got, want := make([]byte, t.plan.At(v).Size()), make([]byte, t.plan.At(v).Size())
		if err := errors.Join(t.gpu.Read(got, fast[v]), t.gpu.Read(want, plain[v])); err != nil {
			return err
		}
		if !t.agree(v, got, want) {
			return fmt.Errorf("%w: its results differ from those of the plain kernels", errFastPath)
		}
	}
	return nil
}

// blame puts an error down to the fast path, unless it has lost the card.
func (t *trial) blame(err error, plain map[device.Value]device.Buffer) error {
	if t.gpu.Read(make([]byte, 1), plain[t.results[0]]) != nil {
		return err
	}
	return fmt.Errorf("%w: %w", errFastPath, err)
}

// step runs the plan on new buffers, and returns them even with an error.
func (t *trial) step(fast bool) (map[device.Value]device.Buffer, error) {
	plan, buffers := t.plan, map[device.Value]device.Buffer{}
	plan.Values, plan.Fuse = slices.Clone(plan.Values), fast
	for _, op := range plan.Ops {
		writes, reads := op.Operands()
		for _, v := range append(writes, reads...) {
			if v == device.None || buffers[v] != nil {
				continue
			}
			if s := plan.At(v); s.Buffer != nil || t.contents[v] != nil || slices.Contains(t.results, v) {
				b, err := t.gpu.Share(t.start(v))
				if err != nil {
					return buffers, err
				}
				buffers[v], s.Buffer, s.Constant = b, b, nil
			}
		}
	}
	net := chain.Match(&plan)
	if fast && net == nil {
		return buffers, errors.New("the net is not one when taken alone")
	}
	program, err := t.gpu.build(&plan, net)
	if err != nil {
		return buffers, err
	}
	defer program.Close()
	return buffers, program.Run(t.steps)
}

func (t *trial) free(buffers map[device.Value]device.Buffer) {
	for _, b := range buffers {
		t.gpu.Free(b)
	}
}

// agree is false wherever there is a NaN.
func (t *trial) agree(v device.Value, got, want []byte) bool {
	switch t.plan.At(v).Type {
	case device.Float32:
		const rounding = 1e-6
		var difference, change, size float64
		a, b, before := device.View[float32](got), device.View[float32](want), device.View[float32](t.start(v))
		for i := range b {
			d, c, s := float64(a[i]-b[i]), float64(b[i]-before[i]), float64(b[i])
			difference, change, size = difference+d*d, change+c*c, size+s*s
		}
		return math.Sqrt(difference) <= t.tolerance*math.Sqrt(change)+rounding*math.Sqrt(size)
	case device.Running:
		return slices.EqualFunc(device.View[device.Totals](got), device.View[device.Totals](want), func(a, b device.Totals) bool {
			return a.Rows == b.Rows && math.Abs(a.Loss-b.Loss) <= smoothTolerance*b.Loss
		})
	default:
		return slices.Equal(got, want)
	}
}
