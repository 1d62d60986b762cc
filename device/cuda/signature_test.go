//go:build cuda

package cuda_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kiln/kiln/device/cuda"
	"github.com/kiln/kiln/kernels"
)

// The stand-in driver never runs the machine code, so these tests read it.

func dump(t *testing.T, family, option string) string {
	t.Helper()
	image, err := kernels.Image(family)
	require.NoError(t, err)
	file := filepath.Join(t.TempDir(), family+".fatbin")
	require.NoError(t, os.WriteFile(file, image, 0o600))
	out, err := exec.Command(filepath.Join(os.Getenv("CUDA_HOME"), "bin", "cuobjdump"), option, file).Output()
	require.NoError(t, err, "cuobjdump is needed, in the CUDA_HOME that make env prints")
	return string(out)
}

func families() map[string][]cuda.Kernel {
	byFamily := map[string][]cuda.Kernel{}
	for _, k := range cuda.Declared() {
		byFamily[k.Family] = append(byFamily[k.Family], k)
	}
	return byFamily
}

func TestFatbinsHaveTheDeclaredKernels(t *testing.T) {
	// A kernel of one parameter, with its size and its most threads.
	entry := regexp.MustCompile(`\.entry (\w+)\(\s*\.param \.align 8 \.b8 \w+\[(\d+)\]\s*\)\s*(?:\.\w+(?: [\d, ]+)?\s*)*?\.maxntid (\d+)`)
	for family, declared := range families() {
		ptx := dump(t, family, "--dump-ptx")
		target, err := strconv.Atoi(regexp.MustCompile(`\.target sm_(\d+)`).FindStringSubmatch(ptx)[1])
		require.NoError(t, err)
		var got, want []string
		for _, match := range entry.FindAllStringSubmatch(ptx, -1) {
			got = append(got, strings.Join(match[1:], " "))
		}
		for _, k := range declared {
			if target >= 90 || !strings.Contains(k.Name, "cluster") {
				want = append(want, fmt.Sprintf("%s %d %d", k.Name, k.Args.Size(), k.Threads))
			}
			assert.LessOrEqual(t, int(k.Args.Size()), 4096, k.Name)
		}
		assert.ElementsMatch(t, want, got, family)
		assert.Len(t, got, strings.Count(ptx, ".entry "), family)
	}
}

func TestKernelsTakeTheDeclaredArguments(t *testing.T) {
	for _, k := range cuda.Declared() {
		source, err := os.ReadFile(filepath.Join(kernelSource, k.Family+".cu"))
		require.NoError(t, err)
		args := k.Args.Name()[strings.LastIndex(k.Args.Name(), "_")+1:]
		found := strings.Contains(string(source), "("+k.Name+", "+args+",")
		assert.True(t, found, "%s does not take %s", k.Name, args)
	}
}

func TestNoKernelSpills(t *testing.T) {
	usage := regexp.MustCompile(`Function (\w+):\s+REG:\d+ STACK:(\d+) SHARED:\d+ LOCAL:(\d+)`)
	for family := range families() {
		matches := usage.FindAllStringSubmatch(dump(t, family, "--dump-resource-usage"), -1)
		require.NotEmpty(t, matches)
		for _, match := range matches {
			assert.Equal(t, []string{"0", "0"}, match[2:], "%s uses local memory", match[1])
		}
	}
}

func TestDivisionIsExact(t *testing.T) {
	r := rand.New(rand.NewPCG(3, 4))
	for range 100_000 {
		by := 1 + r.IntN(math.MaxInt32>>r.IntN(31))
		multiple := r.IntN(math.MaxInt32/by+1) * by
		for _, n := range []int{multiple, max(multiple-1, 0), math.MaxInt32} {
			if got := cuda.Divide(uint32(n), by); int(got) != n/by {
				require.Failf(t, "wrong quotient", "%d / %d gave %d", n, by, got)
			}
		}
	}
}
