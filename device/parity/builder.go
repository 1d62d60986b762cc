package parity

import (
	"errors"
	"fmt"
	"math"
	"math/rand/v2"

	"github.com/kiln/kiln/device"
)

// heavyWork is the number of multiply-adds, or of elements, from which a case counts as heavy.
const heavyWork = 8 << 20

// builder makes the operands of a case's operation, each in a buffer and full of seeded numbers.
type builder struct {
	*rand.Rand
	dev  device.Device
	plan device.Plan
	err  error
}

// list collects cases of one operation each.
type list []Case

// add appends a case named by its sizes. work is its rough cost.
func (l *list) add(group string, sizes any, work int, op func(b *builder) device.Op) {
	*l = append(*l, Case{
		Group: group, Name: fmt.Sprintf("%+v", sizes), Heavy: work >= heavyWork, Steps: 1,
		Build: func(dev device.Device, seed uint64) (*device.Plan, error) {
			b := &builder{Rand: rand.New(rand.NewPCG(seed, uint64(work))), dev: dev}
			b.plan.Ops = []device.Op{op(b)}
			return &b.plan, b.err
		},
	})
}

func bind[T device.Element](b *builder, t device.Type, n int, draw func() T) device.Value {
	contents := make([]T, n)
	for i := range contents {
		contents[i] = draw()
	}
	buffer, err := b.dev.Share(device.Bytes(contents))
	b.err = errors.Join(b.err, err)
	return b.plan.Add(device.Storage{Type: t, Len: n, Buffer: buffer})
}

func (b *builder) floats(n int, draw func() float32) device.Value {
	return bind(b, device.Float32, n, draw)
}

// out starts as NaNs, so that an element left unwritten fails.
func (b *builder) out(n int) device.Value {
	return b.floats(n, func() float32 { return float32(math.NaN()) })
}

func (b *builder) uniform(n int, low, high float32) device.Value {
	return b.floats(n, func() float32 { return low + (high-low)*b.Float32() })
}

// signed has both signs, but leans to one, so that a lone sum does not cancel to nothing.
func (b *builder) signed(n int) device.Value { return b.uniform(n, -0.7, 1) }

// whole draws integers from low to high, which makes ties and zeros common.
func (b *builder) whole(n, low, high int) device.Value {
	return b.floats(n, func() float32 { return float32(low + b.IntN(high-low+1)) })
}

func (b *builder) counter(step int64) device.Value {
	return bind(b, device.Counter, 1, func() int64 { return step })
}
