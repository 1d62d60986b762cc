//go:build cuda

package cuda_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/kiln/kiln/device"
	"github.com/kiln/kiln/device/cuda"
	"github.com/kiln/kiln/device/parity"
	"github.com/kiln/kiln/device/reference"
)

func TestBuffers(t *testing.T) {
	dev := open(t, h100)
	b, err := dev.Alloc(5)
	require.NoError(t, err)
	require.NoError(t, dev.Write(b, []byte{1, 2}))
	got := []byte{9, 9, 9, 9}
	require.NoError(t, dev.Read(got, b))
	assert.Equal(t, []byte{1, 2, 0, 0}, got)

	require.ErrorContains(t, dev.Write(b, make([]byte, 6)), "6 bytes do not fit in a buffer of 5")
	require.ErrorContains(t, dev.Read(make([]byte, 6), b), "6 bytes do not fit")
	dev.Free(b)
	dev.Free(b)
	require.ErrorContains(t, dev.Read(got, b), "freed")

	empty, err := dev.Share(nil)
	require.NoError(t, err)
	require.NoError(t, dev.Read(nil, empty))
}

type strangeOp struct{}

func (strangeOp) Operands() (writes, reads []device.Value) { return nil, nil }

func TestBadPlansAreRefused(t *testing.T) {
	dev := open(t, h100)
	_, err := dev.Load(&device.Plan{Ops: []device.Op{strangeOp{}}})
	require.ErrorContains(t, err, "no kernel for the operation")

	foreign, err := paths["linear, a table"].net.build(reference.New(), 1)
	require.NoError(t, err)
	_, err = dev.Load(foreign)
	require.ErrorContains(t, err, "is not cuda:")
}

func TestClosedThingsGiveErrors(t *testing.T) {
	dev := open(t, h100)
	second, err := paths["linear, a table"].net.compile(dev, 1)
	require.NoError(t, err)
	first, err := dev.Load(second.Plan())
	require.NoError(t, err)
	first.Close()
	first.Close()
	require.ErrorContains(t, first.Run(1), "closed")
	require.NoError(t, dev.Close())
	require.ErrorContains(t, second.Run(1), "closed")
	second.Close()
	_, err = dev.Alloc(1)
	require.ErrorContains(t, err, "closed")
}

func TestProgramsRunSideBySide(t *testing.T) {
	dev := open(t, h100)
	var running errgroup.Group
	names := []string{"linear, a table", "linear, a cluster of 16", "dense, wide", "conv, odd", "evaluation"}
	alone, together := make([]parity.Result, len(names)), make([]parity.Result, len(names))
	for i, name := range names {
		var err error
		alone[i], err = parity.Check(dev, paths[name].net.named(name), true)
		require.NoError(t, err)
	}
	for i, name := range names {
		running.Go(func() (err error) {
			together[i], err = parity.Check(dev, paths[name].net.named(name), true)
			return err
		})
	}
	require.NoError(t, running.Wait())
	assert.Equal(t, alone, together)
}

// Devices on one card share its context, where freeing memory must not meet the capture of a graph.
func TestDevicesShareACard(t *testing.T) {
	loader, freer := open(t, h100), open(t, h100)
	var loaded atomic.Bool
	var freeing errgroup.Group
	freeing.Go(func() error {
		for !loaded.Load() {
			b, err := freer.Alloc(4)
			if err != nil {
				return err
			}
			freer.Free(b)
		}
		return nil
	})
	for range 3 {
		_, err := net{input: []int{2}, hidden: []layer{dense(2)}, outputs: 2, batch: 1}.compile(loader, 1)
		assert.NoError(t, err) //nolint:testifylint // the other goroutine must be stopped first
	}
	loaded.Store(true)
	require.NoError(t, freeing.Wait())
}

func TestStepsAllocateNothing(t *testing.T) {
	for _, hidden := range [][]layer{nil, {dense(2), tanh}} {
		program, err := net{input: []int{2}, hidden: hidden, outputs: 2, batch: 1}.compile(open(t, h100), 1)
		require.NoError(t, err)
		allocations := func(steps int) float64 {
			const runs = 8 // so that what the runtime allocates meanwhile rounds away
			return testing.AllocsPerRun(runs, func() { require.NoError(t, program.Run(steps)) })
		}
		assert.Equal(t, allocations(1), allocations(67))
	}
}

func TestStandInFreesEverything(t *testing.T) {
	watcher := open(t, h100) // keeps the context, and so whatever is not freed
	before := watcher.Info().FreeMemory
	dev := open(t, h100)
	for _, name := range []string{"linear, a table", "conv, odd"} {
		_, err := parity.Check(dev, paths[name].net.named(name), true)
		require.NoError(t, err)
		assert.Equal(t, before, watcher.Info().FreeMemory, name)
	}
	_, err := paths["conv, odd"].net.compile(dev, 1)
	require.NoError(t, err)
	require.Less(t, watcher.Info().FreeMemory, before)
	require.NoError(t, dev.Close())
	assert.Equal(t, before, watcher.Info().FreeMemory)
}

func TestStandInCards(t *testing.T) {
	t.Setenv("KILN_EMULATOR_CARDS", "sm_70,sm_90,sm_75,sm_86")
	t.Setenv("KILN_EMULATOR_MEMORY", "900,100,300,200")
	cards, err := cuda.Cards()
	require.NoError(t, err)
	require.Len(t, cards, 4)
	require.ErrorContains(t, cards[0].Unusable, "compute capability is 7.0 and Kiln needs 7.5")
	assert.Equal(t, cuda.Card{
		Ordinal: 1, Name: "Emulated sm_90 (not a GPU)", Capability: "9.0", Memory: 100 << 20, FreeMemory: 100 << 20,
	}, cards[1])

	for ordinal, want := range map[int]string{cuda.Best: "cuda:2", 3: "cuda:3"} {
		dev, err := cuda.Open(ordinal, nil)
		require.NoError(t, err)
		assert.Equal(t, want, dev.Info().ID)
		require.NoError(t, dev.Close())
	}
	_, err = cuda.Open(4, nil)
	require.ErrorContains(t, err, "there is no cuda:4")
}

func TestStandInCardsThatCannotBeUsed(t *testing.T) {
	for _, c := range []struct{ setting, value, want string }{
		{"CARDS", "sm_70", "use another card or the CPU"},
		{"VERSION", "11080", "supports CUDA 11.8 and this program was built with CUDA 1"},
		{"FAIL", "cuDevicePrimaryCtxRetain:2", "out of memory (CUDA error 2); stop other programs"},
		{"FAIL", "cuDevicePrimaryCtxRetain:46", "exclusive mode"},
		{"FAIL", "cuModuleLoadData:209", "build for this card"},
	} {
		t.Run(c.value, func(t *testing.T) {
			t.Setenv("KILN_EMULATOR_"+c.setting, c.value)
			_, err := cuda.Open(cuda.Best, nil)
			require.ErrorContains(t, err, c.want)
			assert.NotErrorIs(t, err, cuda.ErrNoGPU)
		})
	}
}

// The driver starts once in a process, so each way for that to fail takes a process of its own.
func TestStandInDriverThatDoesNotStart(t *testing.T) {
	const child = "KILN_TEST_OPENS"
	if os.Getenv(child) != "" {
		_, err := cuda.Open(cuda.Best, nil)
		fmt.Println(err)
		return
	}
	unloadable := t.TempDir()
	require.NoError(t, os.WriteFile(filepath.Join(unloadable, "libcuda.so.1"), nil, 0o600))
	for setting, want := range map[string]string{
		"LD_LIBRARY_PATH=" + unloadable: "^no GPU: no NVIDIA driver is installed\n",
		"KILN_EMULATOR_CARDS=":          "^no GPU: the NVIDIA driver finds no card\n",
		"KILN_EMULATOR_FAIL=cuInit:34":  "^no GPU: libcuda.so.1 is the toolkit's stub",
		"KILN_EMULATOR_FAIL=cuInit:802": `^cuInit failed: .* \(CUDA error 802\); start nvidia-fabricmanager`,
		"KILN_EMULATOR_FAIL=cuInit:803": `^cuInit failed: system has unsupported .* \(CUDA error 803\); .* restart it\n`,
	} {
		command := exec.Command(os.Args[0], "-test.run=^"+t.Name()+"$")
		command.Env = append(os.Environ(), child+"=1", setting)
		out, err := command.Output()
		require.NoError(t, err)
		assert.Regexp(t, want, string(out))
	}
}

func TestStandInOutOfMemory(t *testing.T) {
	t.Setenv("KILN_EMULATOR_MEMORY", "3")
	dev := open(t, h100)
	_, err := dev.Alloc(1 << 20)
	require.NoError(t, err)
	_, err = dev.Alloc(5 << 20)
	require.ErrorContains(t, err, "out of GPU memory: 5.0 MiB more is wanted and cuda:0 has 2.0 MiB free")

	// Here it is the program's scratch that does not fit.
	_, err = net{input: []int{4}, hidden: []layer{dense(1000), tanh}, outputs: 2, batch: 1000}.compile(dev, 1)
	require.ErrorContains(t, err, "out of GPU memory: 3.8 MiB more is wanted")
	assert.NotContains(t, err.Error(), "\n")
}

func TestStandInNoRoomToCheckAFastPath(t *testing.T) {
	t.Setenv("KILN_EMULATOR_MEMORY", "2.5") // for the weights twice, but not three times
	var notes []string
	dev, err := cuda.Open(0, func(note string) { notes = append(notes, note) })
	require.NoError(t, err)
	defer dev.Close()
	program, err := net{input: []int{512}, outputs: 512, batch: 1}.compile(dev, 1)
	require.NoError(t, err)
	assert.Contains(t, program.Kernels(), "bias_add")
	require.Len(t, notes, 1)
	assert.Contains(t, notes[0], "using the plain kernels, which are slower: out of GPU memory")
}

// Whichever call loses the card, and however late, the result is right or the error names a call and the cause.
func TestStandInFailingCalls(t *testing.T) {
	for _, call := range []string{
		"cuCtxSetCurrent", "cuStreamCreate", "cuModuleLoadData", "cuModuleGetFunction", "cuMemAlloc", "cuMemsetD8Async",
		"cuMemcpyHtoDAsync", "cuMemcpyDtoHAsync", "cuStreamBeginCapture", "cuLaunchKernel", "cuStreamEndCapture",
		"cuGraphInstantiateWithFlags", "cuGraphLaunch", "cuStreamSynchronize",
	} {
		t.Run(call, func(t *testing.T) {
			for allowed, finished := 0, false; !finished; allowed += 1 + allowed/2 {
				t.Setenv("KILN_EMULATOR_FAIL", fmt.Sprintf("%s:700:%d", call, allowed))
				dev, err := cuda.Open(0, func(note string) { t.Error(note) })
				if err == nil {
					_, err = parity.Check(dev, net{input: []int{3}, hidden: []layer{dense(2)}, outputs: 2, batch: 2}.named(call), true)
					_ = dev.Close()
				}
				if finished = err == nil; finished {
					require.Positive(t, allowed, "the call is never made")
				} else {
					require.Regexp(t, `cu\w+ failed: an illegal memory access was encountered \(CUDA error 700\)`, err.Error())
				}
			}
		})
	}
}
