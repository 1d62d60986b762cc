//go:build cuda

package cuda

import (
	"errors"
	"fmt"
	"slices"

	"gorgonia.org/cu"

	"github.com/kiln/kiln/device"
	"github.com/kiln/kiln/device/chain"
)

func (g *gpu) Load(plan *device.Plan) (device.Program, error) {
	program, err := g.bestProgram(plan)
	// Training will want all its graphs, and is timed. Other plans often run only a step or a few.
	if p, ok := program.(*replayed); ok && slices.ContainsFunc(plan.Ops, isUpdate) {
		if err := g.use(p.recordAll); err != nil {
			p.Close()
			return nil, err
		}
	}
	return program, err
}

func isUpdate(op device.Op) bool {
	_, ok := op.(device.Update)
	return ok
}

func (g *gpu) bestProgram(plan *device.Plan) (device.Program, error) {
	net := chain.Match(plan)
	if net == nil || !canFuse(net) {
		return g.build(plan, nil)
	}
	err := g.selfCheck(plan, net)
	if err == nil {
		return g.build(plan, net)
	}
	// The check takes more memory than either path, so the plain one may fit even if the check did not.
	if !errors.Is(err, errFastPath) && !errors.Is(err, errOutOfMemory) {
		return nil, err
	}
	program, plainErr := g.build(plan, nil)
	if plainErr == nil {
		g.note(fmt.Sprintf("%s: using the plain kernels, which are slower: %v", g.id(), err))
	}
	return program, plainErr
}

// build makes the program for a plan: on a fast path if it is given the plan's net, and otherwise on the
// plain kernels.
func (g *gpu) build(plan *device.Plan, net *chain.Net) (program device.Program, err error) {
	err = g.use(func() error {
		stream, err := cu.MakeStream(cu.NonBlocking)
		if err != nil {
			return failed("cuStreamCreate", err)
		}
		b := &builder{
			resources: &resources{gpu: g, stream: stream}, plan: plan,
			values: map[device.Value]address{}, spare: map[int][]address{},
		}
		g.mutex.Lock()
		g.programs[b.resources] = true
		g.mutex.Unlock()

		built := b.program(net)
		if b.err != nil {
			b.release()
			return b.err
		}
		program = built
		return nil
	})
	return program, err
}

func (b *builder) program(net *chain.Net) device.Program {
	switch {
	case net == nil:
		return b.plain()
	case net.Training == nil:
		return b.inference(net)
	}
	if team, ok := b.gpu.bestTeam(net); ok {
		return b.persistent(net, team)
	}
	return b.training(net)
}
