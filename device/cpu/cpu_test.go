package cpu_test

import (
	"runtime"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kiln/kiln/device"
	"github.com/kiln/kiln/device/cpu"
)

var opening sync.Mutex

// open returns a device with that many threads, even on a machine with fewer cores.
func open(tb testing.TB, instructions string, threads int) device.Device {
	tb.Helper()
	opening.Lock()
	defer opening.Unlock()
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(max(threads, runtime.GOMAXPROCS(0))))
	dev, err := cpu.New(cpu.Options{Instructions: instructions, Threads: threads})
	require.NoError(tb, err)
	tb.Cleanup(func() { require.NoError(tb, dev.Close()) })
	return dev
}

// busy is a net that keeps several threads at work.
var busy = net{input: []int{400}, layers: "dense:200 relu", classes: 10, batch: 64, rule: device.Adam}

func TestOptions(t *testing.T) {
	t.Setenv("KILN_CPU", "")
	info := open(t, "", 0).Info()
	assert.Contains(t, info.Name, "("+cpu.InstructionSets()[0]+")")
	assert.Equal(t, runtime.GOMAXPROCS(0), info.Threads)

	t.Setenv("KILN_CPU", "go")
	dev, err := cpu.New(cpu.Options{Threads: 1 << 30})
	require.NoError(t, err)
	assert.Contains(t, dev.Info().Name, "(go)")
	assert.Equal(t, runtime.GOMAXPROCS(0), dev.Info().Threads)

	_, err = cpu.New(cpu.Options{Instructions: "mmx"})
	require.ErrorContains(t, err, `no instruction set "mmx"`)
	_, err = cpu.New(cpu.Options{Threads: -1})
	require.ErrorContains(t, err, "-1 threads")
}

type strange struct{ device.Advance }

func TestUnknownOperationsAreRefused(t *testing.T) {
	_, err := open(t, "", 1).Load(&device.Plan{Ops: []device.Op{strange{}}})
	require.ErrorContains(t, err, "no kernel")
}

func TestPeakIsMeasured(t *testing.T) {
	flops, err := cpu.Peak(cpu.Options{})
	require.NoError(t, err)
	assert.Positive(t, flops)
}

func TestRunAllocatesNothing(t *testing.T) {
	dev := open(t, "", 2)
	for _, p := range paths {
		compiled, err := p.compile(dev, 1)
		require.NoError(t, err)
		for _, fuse := range []bool{true, false} {
			plan := *compiled.Plan()
			plan.Fuse = fuse
			program, err := dev.Load(&plan)
			require.NoError(t, err)
			assert.Zero(t, testing.AllocsPerRun(5, func() { _ = program.Run(2) }), "%v, fused %v", p.net, fuse)
		}
	}
}

func TestManyCoresAddLittleMemory(t *testing.T) {
	for _, n := range []net{
		{input: []int{784}, classes: 10, models: 204, batch: 330, zeros: 0.8},
		{input: digits, layers: cnn, classes: 10, batch: 128, rule: device.Adam},
	} {
		allocated := func(threads int) float64 {
			var before, after runtime.MemStats
			dev := open(t, "", threads)
			runtime.ReadMemStats(&before)
			_, err := n.compile(dev, 1)
			require.NoError(t, err)
			runtime.ReadMemStats(&after)
			return float64(after.TotalAlloc - before.TotalAlloc)
		}
		assert.Less(t, allocated(64)-allocated(1), 40e6, "%v", n)
	}
}

func TestProgramsRunSideBySide(t *testing.T) {
	dev := open(t, "", 4)
	want := busy.digest(t, dev, true)
	for range 6 {
		t.Run("", func(t *testing.T) {
			t.Parallel()
			for range 3 {
				assert.Equal(t, want, busy.digest(t, dev, true))
			}
		})
	}
}

func TestAForgottenDeviceEndsItsThreads(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(8))
	before := runtime.NumGoroutine()
	dev, err := cpu.New(cpu.Options{})
	require.NoError(t, err)
	busy.digest(t, dev, true)
	require.Greater(t, runtime.NumGoroutine(), before)
	assert.Eventually(t, func() bool {
		runtime.GC()
		return runtime.NumGoroutine() <= before+1 // one is the goroutine that asks
	}, 10*time.Second, 10*time.Millisecond)
}
