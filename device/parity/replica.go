package parity

import (
	"bytes"
	"errors"
	"slices"

	"github.com/kiln/kiln/device"
)

// sentinel follows each buffer in host memory, to show a write past its end. It reads as NaNs.
// A card's buffers have none, so that a sanitizer sees their true ends.
var sentinel = bytes.Repeat([]byte{0xff}, 256)

// replica is a plan loaded on a device, with buffers of its own.
type replica struct {
	dev     device.Device
	plan    device.Plan
	written map[device.Value]bool
	program device.Program
}

// load copies a plan to a device, with the given contents. The replica needs closing even on failure.
func load(dev device.Device, plan *device.Plan, contents state) (*replica, error) {
	r := &replica{dev: dev, plan: *plan, written: written(plan)}
	r.plan.Values = nil
	var tail []byte
	if dev.Info().OnHost() {
		tail = sentinel
	}
	for i, v := range plan.Values {
		var err error
		switch {
		case v.Buffer == nil:
		case r.written[device.Value(i+1)]:
			v.Buffer, err = dev.Alloc(v.Size() + len(tail))
			if err == nil {
				err = dev.Write(v.Buffer, append(make([]byte, v.Size()), tail...))
			}
		default:
			v.Buffer, err = dev.Share(slices.Concat(contents[i], tail))
		}
		if err != nil {
			return r, err
		}
		r.plan.Add(v)
	}
	program, err := dev.Load(&r.plan)
	if err == nil {
		r.program = program
	}
	return r, err
}

func written(plan *device.Plan) map[device.Value]bool {
	set := map[device.Value]bool{}
	for _, op := range plan.Ops {
		writes, _ := op.Operands()
		for _, v := range writes {
			set[v] = true
		}
	}
	return set
}

// run takes some steps from a state and returns the next. What the plan only reads carries over.
func (r *replica) run(from state, steps int) (state, error) {
	for i, contents := range from {
		if contents != nil && r.written[device.Value(i+1)] {
			if err := r.dev.Write(r.plan.Values[i].Buffer, contents); err != nil {
				return nil, err
			}
		}
	}
	if err := r.program.Run(steps); err != nil {
		return nil, err
	}
	next := slices.Clone(from)
	for i, v := range r.plan.Values {
		if v.Buffer == nil || !r.written[device.Value(i+1)] {
			continue
		}
		all := make([]byte, v.Buffer.Size())
		if err := r.dev.Read(all, v.Buffer); err != nil {
			return nil, err
		}
		if !bytes.HasPrefix(sentinel, all[v.Size():]) {
			return nil, errors.New("a write went past the end of a buffer")
		}
		next[i] = all[:v.Size()]
	}
	return next, nil
}

func (r *replica) close() {
	if r.program != nil {
		r.program.Close()
	}
	for _, v := range r.plan.Values {
		if v.Buffer != nil {
			r.dev.Free(v.Buffer)
		}
	}
}
