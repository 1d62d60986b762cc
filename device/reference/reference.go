// Package reference runs each operation as the plain loop that defines it, summing in float64. It is
// the standard that the other back ends are held to, and it is never tuned.
package reference

import (
	"fmt"
	"strings"

	"github.com/kiln/kiln/device"
	"github.com/kiln/kiln/device/internal/host"
)

// New returns the reference device.
func New() device.Device { return reference{} }

type reference struct{ host.Memory }

func (reference) Info() device.Info {
	return device.Info{ID: "reference", Name: "plain loops, summing in float64", Threads: 1}
}

func (reference) Close() error { return nil }

func (reference) Load(plan *device.Plan) (device.Program, error) {
	p := &program{}
	values := host.Bind(plan)
	for _, op := range plan.Ops {
		loop := loopFor(values, op)
		if loop == nil {
			return nil, device.Unsupported(op)
		}
		p.loops = append(p.loops, loop)
		p.names = append(p.names, strings.TrimPrefix(fmt.Sprintf("%T", op), "device."))
	}
	return p, nil
}

func loopFor(m *host.Values, op device.Op) func() {
	switch op := op.(type) {
	case device.Unary:
		return func() { unary(m, op) }
	case device.Binary:
		return func() { binary(m, op) }
	case device.Affine:
		return func() { affine(m, op) }
	case device.Dropout:
		return func() { dropout(m, op) }
	case device.Broadcast:
		return func() { broadcast(m, op) }
	case device.Reduce:
		return func() { reduce(m, op) }
	case device.MatMul:
		return func() { matMul(m, op) }
	case device.BiasAdd:
		return func() { biasAdd(m, op) }
	case device.Conv:
		return func() { conv(m, op) }
	case device.ConvInputGrad:
		return func() { convInputGrad(m, op) }
	case device.ConvFilterGrad:
		return func() { convFilterGrad(m, op) }
	case device.MaxPool:
		return func() { maxPool(m, op) }
	case device.MaxPoolGrad:
		return func() { maxPoolGrad(m, op) }
	case device.Softmax:
		return func() { softmax(m, op) }
	case device.CrossEntropy:
		return func() { crossEntropy(m, op) }
	case device.CrossEntropyGrad:
		return func() { crossEntropyGrad(m, op) }
	case device.Accuracy:
		return func() { accuracy(m, op) }
	case device.Tally:
		return func() { tally(m, op) }
	case device.Gather:
		return func() { gather(m, op) }
	case device.Warp:
		return func() { warp(m, op) }
	case device.Update:
		return func() { update(m, op) }
	case device.Advance:
		return func() { *m.Counter(op.Step)++ }
	}
	return nil
}

type program struct {
	loops []func()
	names []string
}

func (p *program) Run(steps int) error {
	for range steps {
		for _, loop := range p.loops {
			loop()
		}
	}
	return nil
}

func (p *program) Kernels() []string { return p.names }

func (p *program) Close() { p.loops = nil }
