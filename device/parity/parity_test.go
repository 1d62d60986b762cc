package parity_test

import (
	"math"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kiln/kiln/device"
	"github.com/kiln/kiln/device/parity"
	"github.com/kiln/kiln/device/reference"
)

func TestEveryCaseHasAFiniteAnswer(t *testing.T) {
	for _, c := range parity.Cases() {
		if !c.Heavy {
			result, err := parity.Check(reference.New(), c, true)
			require.NoError(t, err)
			assert.Zero(t, result.Error, c)
		}
	}
}

// faulty is the reference with a fault put into each plan.
type faulty struct {
	device.Device
	spoil func(device.Op) device.Op
}

func (f faulty) Load(plan *device.Plan) (device.Program, error) {
	spoiled := &device.Plan{Values: plan.Values}
	for _, op := range plan.Ops {
		spoiled.Ops = append(spoiled.Ops, f.spoil(op))
	}
	return f.Device.Load(spoiled)
}

func spoiler[T device.Op](change func(*T)) func(device.Op) device.Op {
	return func(op device.Op) device.Op {
		typed := op.(T)
		change(&typed)
		return typed
	}
}

func TestFaultsAreCaught(t *testing.T) {
	for name, fault := range map[string]struct {
		group string
		spoil func(device.Op) device.Op
	}{
		"a small error":      {"affine", spoiler(func(op *device.Affine) { op.Scale *= 1.0001 })},
		"NaN":                {"affine", spoiler(func(op *device.Affine) { op.Shift = float32(math.NaN()) })},
		"an element missed":  {"relu", spoiler(func(op *device.Unary) { op.Len-- })},
		"swapped operands":   {"sub", spoiler(func(op *device.Binary) { op.A, op.B = op.B, op.A })},
		"another shuffle":    {"gather", spoiler(func(op *device.Gather) { op.Seed++ })},
		"a wrong beta":       {"adam-update", spoiler(func(op *device.Update) { op.Beta2 = 0.9989 })},
		"the limit ignored":  {"tally", spoiler(func(op *device.Tally) { op.Limit = 0 })},
		"smoothing left out": {"cross-entropy-grad", spoiler(func(op *device.CrossEntropyGrad) { op.Smoothing = 0 })},
	} {
		caught := slices.ContainsFunc(parity.Cases(), func(c parity.Case) bool {
			if c.Group != fault.group {
				return false
			}
			_, err := parity.Check(faulty{reference.New(), fault.spoil}, c, false)
			return err != nil
		})
		assert.True(t, caught, name)
	}
}
