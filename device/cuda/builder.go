//go:build cuda

package cuda

import (
	"gorgonia.org/cu"

	"github.com/kiln/kiln/device"
)

// builder turns a plan into launches. After an error it does nothing more, so its users check once.
type builder struct {
	*resources
	plan     *device.Plan
	values   map[device.Value]address
	spare    map[int][]address // retired scratch, by its size
	launches []*launch
	err      error

	workspaces []address // in the order that they were asked for
	handedOut  int
}

// at returns a value's address. Scratch is allocated when it is first asked for, so what fusion has made
// needless costs nothing.
func (b *builder) at(v device.Value) address {
	if v == device.None || b.err != nil {
		return 0
	}
	if b.values[v] != 0 {
		return b.values[v]
	}
	s := b.plan.At(v)
	if spare := b.spare[s.Size()]; s.Scratch() && len(spare) > 0 {
		b.values[v], b.spare[s.Size()] = spare[len(spare)-1], spare[:len(spare)-1]
	} else if s.Buffer == nil {
		b.values[v] = b.allocate(s.Size(), device.Bytes(s.Constant))
	} else if bound, err := b.gpu.own(s.Buffer, s.Size()); err == nil {
		b.values[v] = address(bound.address)
	} else {
		b.err = err
	}
	return b.values[v]
}

// retire lets other scratch have a value's memory.
func (b *builder) retire(v device.Value) {
	if at, size := b.values[v], b.plan.At(v).Size(); at != 0 {
		b.spare[size] = append(b.spare[size], at)
		delete(b.values, v)
	}
}

func (b *builder) allocate(bytes int, contents []byte) address {
	var at cu.DevicePtr
	if b.err == nil {
		if at, b.err = b.gpu.allocate(bytes, contents); b.err == nil {
			b.memory = append(b.memory, at)
		}
	}
	return address(at)
}

// floats returns zeros that no value of the plan stands for.
func (b *builder) floats(n int) address { return b.allocate(4*n, nil) }

// workspace is floats for use within a step. A step that is built twice gets the same ones again.
func (b *builder) workspace(n int) address {
	if b.handedOut == len(b.workspaces) {
		b.workspaces = append(b.workspaces, b.floats(n))
	}
	b.handedOut++
	return b.workspaces[b.handedOut-1]
}

// take returns the launches so far, and starts afresh.
func (b *builder) take() []*launch {
	launches := b.launches
	b.launches, b.handedOut = nil, 0
	return launches
}

// add appends a launch, which sees later changes to args.
func (k kernel[Args]) add(b *builder, blocks, shared int, args *Args) *launch {
	l := &launch{entry: k.entry, blocks: blocks, shared: shared, slots: slotsOf(args)}
	if b.err == nil {
		l.function, b.err = b.gpu.functionWith(k.entry, shared)
	}
	b.launches = append(b.launches, l)
	return l
}

// spread appends a launch of at least a number of threads, with no shared memory.
func (k kernel[Args]) spread(b *builder, threads int, args Args) {
	k.add(b, ceilDiv(threads, k.threads), 0, &args)
}
