// Package parity checks a back end against the reference. It holds the one list of cases that every
// back end passes, in tests and under "train parity".
package parity

import (
	"errors"
	"fmt"
	"hash/crc64"
	"slices"

	"github.com/kiln/kiln/device"
	"github.com/kiln/kiln/device/reference"
)

// Tolerance is the largest error allowed in a value, as a share of its norm. For state that a step
// changes, such as weights, it is a share of the change, beyond the rounding of the state itself.
const Tolerance = 1e-5

// draws bounds how often a case is drawn afresh because it was too close to call.
const draws = 8

// Case is a plan to run on both the reference and another device.
type Case struct {
	Group string // what it checks, such as "matmul"
	Name  string // how it differs from the rest of its group
	Heavy bool   // too slow for an emulated device
	Steps int

	// Whole compares only after all the steps, which suits a stable run. Otherwise both devices take
	// each step from the same state, because one flipped ReLU sends two correct runs apart.
	Whole bool

	// Build makes the plan on the reference. Each value that it binds to a buffer is compared.
	// Every seed gives other numbers.
	Build func(reference device.Device, seed uint64) (*device.Plan, error)
}

func (c Case) String() string { return c.Group + " " + c.Name }

// Result describes a case that passed.
type Result struct {
	Error   float64  // the largest found, measured as for Tolerance
	Kernels []string // what the device launched in a step
	Digest  uint64   // of the bits that the device left in its buffers
}

// tooClose is a mismatch that rounding can explain. A real fault shows again in every draw.
type tooClose struct{ error }

// Check runs a case on a device, fused or not, and returns an error unless it matches the reference.
// It also demands that the device give the same bits for many steps in one call as for one at a time.
func Check(dev device.Device, c Case, fuse bool) (result Result, err error) {
	for seed := range uint64(draws) {
		if result, err = check(dev, c, fuse, seed); !errors.As(err, new(tooClose)) {
			break
		}
	}
	if err != nil {
		return result, fmt.Errorf("%v: %w", c, err)
	}
	return result, nil
}

func check(dev device.Device, c Case, fuse bool, seed uint64) (Result, error) {
	ref := reference.New()
	plan, err := c.Build(ref, seed)
	if err != nil {
		return Result{}, err
	}
	plan.Fuse = fuse
	start, err := read(ref, plan)
	if err != nil {
		return Result{}, err
	}
	subject, err := load(dev, plan, start)
	defer subject.close()
	if err != nil {
		return Result{}, err
	}
	standard, err := load(ref, exposeKinks(plan), start)
	if err != nil {
		return Result{}, err
	}

	result, state, stride := Result{Kernels: subject.program.Kernels()}, start, 1
	if c.Whole {
		stride = c.Steps
	}
	for step := stride; step <= c.Steps; step += stride {
		want, wantErr := standard.run(state, stride)
		got, gotErr := subject.run(state, stride)
		if err := errors.Join(wantErr, gotErr); err != nil {
			return result, err
		}
		worst, err := compare(plan, state, got, want)
		if err != nil && nearKink(plan, want) {
			err = tooClose{err}
		}
		if err != nil {
			return result, fmt.Errorf("step %d: %w", step, err)
		}
		result.Error, state = max(result.Error, worst), got
	}
	result.Digest = state.digest()
	if stride == c.Steps {
		return result, nil
	}
	together, err := subject.run(start, c.Steps)
	if err == nil && together.digest() != result.Digest {
		err = fmt.Errorf("%d steps in one call give other bits than one at a time", c.Steps)
	}
	return result, err
}

// state holds the contents of a plan's buffers, indexed as its Values are, with nil for the rest.
type state [][]byte

func (s state) digest() uint64 {
	return crc64.Checksum(slices.Concat(s...), crc64.MakeTable(crc64.ECMA))
}

func (s state) floats(v device.Value) []float32 { return device.View[float32](s[v-1]) }

func read(dev device.Device, plan *device.Plan) (state, error) {
	s := make(state, len(plan.Values))
	for i, v := range plan.Values {
		if v.Buffer != nil {
			s[i] = make([]byte, v.Size())
			if err := dev.Read(s[i], v.Buffer); err != nil {
				return nil, err
			}
		}
	}
	return s, nil
}
