//go:build cuda

package cuda_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/kiln/kiln/device"
	"github.com/kiln/kiln/device/cuda"
	"github.com/kiln/kiln/device/parity"
)

// The tests run on whichever libcuda.so.1 is found: the stand-in of kernels/emulator, or a real driver,
// which ignores the stand-in's settings. Those named TestStandIn… need the stand-in.

const (
	h100 = "sm_90" // has clusters and asynchronous copies
	t4   = "sm_75" // has neither, and little shared memory
)

// open returns a card, which must not fall back from a fast path. The stand-in poses as the one named.
func open(t *testing.T, card string) device.Device {
	t.Helper()
	t.Setenv("KILN_EMULATOR_CARDS", card)
	dev, err := cuda.Open(cuda.Best, func(note string) { t.Error(note) })
	require.NoError(t, err, "these tests need a GPU or the stand-in driver: run them with make test-cuda")
	t.Cleanup(func() { require.NoError(t, dev.Close()) })
	return dev
}

func emulated(dev device.Device) bool { return strings.HasPrefix(dev.Info().Name, "Emulated") }

// checkBothWays demands parity, and the same bits whichever way round the threads run.
func checkBothWays(t *testing.T, dev device.Device, c parity.Case, fuse bool) parity.Result {
	t.Helper()
	t.Setenv("KILN_EMULATOR_ORDER", "forward")
	forward, err := parity.Check(dev, c, fuse)
	require.NoError(t, err)
	t.Setenv("KILN_EMULATOR_ORDER", "reverse")
	reverse, err := parity.Check(dev, c, fuse)
	require.NoError(t, err)
	require.Equal(t, forward.Digest, reverse.Digest, "the bits depend on the order of the threads")
	return forward
}
