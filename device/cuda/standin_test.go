//go:build cuda

package cuda_test

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kiln/kiln/device/cuda"
	"github.com/kiln/kiln/device/parity"
)

// These tests break things, to prove that the others would notice.

const kernelSource = "../../kernels"

// barriers lists the lines of a kernel's source that wait at a barrier.
func barriers(t *testing.T, file string) (lines []int) {
	t.Helper()
	source, err := os.ReadFile(file)
	require.NoError(t, err)
	call := regexp.MustCompile(`\b(sync_block|sync_first<\w+>|sync_grid|await_cluster)\(\);`)
	for i, line := range strings.Split(string(source), "\n") {
		if call.MatchString(line) {
			lines = append(lines, i+1)
		}
	}
	return lines
}

func TestStandInCatchesEachBarrierRemoved(t *testing.T) {
	witnesses := map[string][]string{
		"reduce.cu":   {"conv, odd"},
		"loss.cu":     {"evaluation of a short sweep"},
		"product.cuh": {"dense, wide", "wide"},
		"direct.cu":   {"conv, odd"},
		"head.cu":     {"dense, all in the head"},
		"linear.cu":   {"linear, a table", "linear, a cluster of 16", "linear, a grid"},
	}
	caught := func(t *testing.T, name string, fuse bool) bool {
		t.Helper()
		return slices.ContainsFunc([]string{"forward", "reverse"}, func(order string) bool {
			t.Setenv("KILN_EMULATOR_ORDER", order)
			_, err := parity.Check(&unchecked{Device: open(t, paths[name].card)}, paths[name].net.named(name), fuse)
			return err != nil
		})
	}
	files, err := filepath.Glob(kernelSource + "/*.cu*")
	require.NoError(t, err)
	require.NotEmpty(t, files)
	for _, path := range files {
		file := filepath.Base(path)
		for _, line := range barriers(t, path) {
			site := fmt.Sprintf("%s:%d", file, line)
			t.Run(site, func(t *testing.T) {
				t.Setenv("KILN_EMULATOR_SKIP_BARRIER", site)
				assert.True(t, slices.ContainsFunc(witnesses[file], func(name string) (found bool) {
					t.Run(name, func(t *testing.T) { found = caught(t, name, file != "reduce.cu") })
					return found
				}), "no test needs this barrier")
			})
		}
	}
}

func TestStandInCatchesSpoiltLaunches(t *testing.T) {
	// Where bias_add's argument has its pointers and its length, in words.
	const out, x, bias, length = 0, 1, 2, 3
	for name, c := range map[string]struct {
		kernel, want string
		spoil        func(l cuda.Launch)
	}{
		"an overrun by one element": {"bias_add", "illegal memory access", func(l cuda.Launch) { *l.Args[length]++ }},
		"an overrun by a page":      {"bias_add", "illegal memory access", func(l cuda.Launch) { *l.Args[out] += 4096 }},
		"an underrun":               {"bias_add", "illegal memory access", func(l cuda.Launch) { *l.Args[out] -= 16 }},
		"a misaligned vector":       {"bias_add", "misaligned address", func(l cuda.Launch) { *l.Args[x] -= 4 }},
		"a null pointer":            {"bias_add", "illegal memory access", func(l cuda.Launch) { *l.Args[bias] = 0 }},
		"swapped arguments": {"bias_add", "is off by", func(l cuda.Launch) {
			*l.Args[out], *l.Args[x] = *l.Args[x], *l.Args[out]
		}},
		"too little shared memory": {"matmul_nn_thin", "illegal memory access", func(l cuda.Launch) { *l.Shared /= 4 }},
		"too much shared memory":   {"bias_add", "cuLaunchKernel failed", func(l cuda.Launch) { *l.Shared = 49 << 10 }},
		"too many threads":         {"bias_add", "cuLaunchKernel failed", func(l cuda.Launch) { *l.Threads *= 2 }},
		"no blocks":                {"bias_add", "cuLaunchKernel failed", func(l cuda.Launch) { *l.Blocks = 0 }},
		"half a warp at a shuffle": {"cross_entropy", "launch failure", func(l cuda.Launch) { *l.Threads = 16 }},
		"part of a cluster":        {"linear_cluster_16", "cuLaunchKernel failed", func(l cuda.Launch) { *l.Blocks-- }},
		"a grid too large":         {"linear_grid", "cuLaunchCooperativeKernel failed", func(l cuda.Launch) { *l.Blocks = 64 }},
	} {
		t.Run(name, func(t *testing.T) {
			p, fuse := paths["linear, a table"], strings.HasPrefix(c.kernel, "linear")
			for _, other := range paths {
				if other.kernels == c.kernel {
					p = other
				}
			}
			dev := &unchecked{Device: open(t, p.card), spoil: func(launches []cuda.Launch) {
				c.spoil(launches[slices.IndexFunc(launches, func(l cuda.Launch) bool { return l.Name == c.kernel })])
			}}
			_, err := parity.Check(dev, p.net.named(name), fuse)
			require.ErrorContains(t, err, c.want)
		})
	}
}

func TestStandInFastPathThatFailsItsCheckIsNotUsed(t *testing.T) {
	lastBarrier := func(file string) string {
		return fmt.Sprintf("%s:%d", file, slices.Max(barriers(t, filepath.Join(kernelSource, file))))
	}
	for name, c := range map[string]struct{ net, setting, value, want string }{
		"a wrong persistent kernel": {"linear, a cluster of 16", "SKIP_BARRIER", lastBarrier("linear.cu"), "results differ"},
		"a wrong fused kernel":      {"dense, all in the head", "SKIP_BARRIER", lastBarrier("head.cu"), "results differ"},
		"a refused launch":          {"linear, a grid", "FAIL", "cuLaunchCooperativeKernel:720", "cuLaunchCooperativeKernel"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Setenv("KILN_EMULATOR_CARDS", paths[c.net].card)
			t.Setenv("KILN_EMULATOR_"+c.setting, c.value)
			var notes []string
			dev, err := cuda.Open(0, func(note string) { notes = append(notes, note) })
			require.NoError(t, err)
			defer dev.Close()

			result, err := parity.Check(dev, paths[c.net].net.named(name), true)
			require.NoError(t, err)
			assert.Contains(t, result.Kernels, "bias_add")
			require.Len(t, notes, 1)
			assert.Contains(t, notes[0], "using the plain kernels")
			assert.Contains(t, notes[0], c.want)
		})
	}
}
