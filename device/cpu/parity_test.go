package cpu_test

import (
	"runtime"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/kiln/kiln/device"
	"github.com/kiln/kiln/device/cpu"
	"github.com/kiln/kiln/device/parity"
)

// open returns a device with that many threads, even on a machine with fewer cores.
func open(tb testing.TB, instructions string, threads int) device.Device {
	tb.Helper()
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(max(threads, runtime.GOMAXPROCS(0))))
	dev, err := cpu.New(cpu.Options{Instructions: instructions, Threads: threads})
	require.NoError(tb, err)
	tb.Cleanup(func() { require.NoError(tb, dev.Close()) })
	return dev
}

func TestOperationsMatchTheReference(t *testing.T) {
	for _, set := range cpu.InstructionSets() {
		dev := open(t, set, 2)
		for _, c := range parity.Cases() {
			t.Run(set+"/"+c.String(), func(t *testing.T) {
				_, err := parity.Check(dev, c, false)
				require.NoError(t, err)
			})
		}
	}
}
