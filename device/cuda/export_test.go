//go:build cuda

package cuda

import (
	"reflect"

	"github.com/kiln/kiln/device"
	"github.com/kiln/kiln/device/chain"
)

// Kernel is what the back end believes about a kernel.
type Kernel struct {
	Family, Name string
	Threads      int
	Args         reflect.Type
}

func Declared() (all []Kernel) {
	for e, args := range signatures {
		all = append(all, Kernel{e.family, e.name, e.threads, args})
	}
	return all
}

// Launch is one of a step's, open to tampering until the program first runs.
type Launch struct {
	Name                    string
	Blocks, Threads, Shared *int
	Args                    []*uint64
}

// LoadUnchecked is Load without the self-check, and lists the launches of a step.
func LoadUnchecked(dev device.Device, plan *device.Plan) (device.Program, []Launch, error) {
	program, err := dev.(*gpu).build(plan, chain.Match(plan))
	var step []*launch
	switch p := program.(type) {
	case *replayed:
		step = p.step
	case *persistent:
		step = []*launch{p.train}
	}
	launches := make([]Launch, len(step))
	for i, l := range step {
		launches[i] = Launch{Name: l.name, Blocks: &l.blocks, Threads: &l.threads, Shared: &l.shared}
		for _, slot := range l.slots {
			launches[i].Args = append(launches[i].Args, (*uint64)(slot))
		}
	}
	return program, launches, err
}

// Divide is the kernels' division.
func Divide(n uint32, by int) uint32 {
	d := divisor(by)
	return (uint32(uint64(n)*uint64(d.multiplier)>>32) + n) >> d.shift
}
