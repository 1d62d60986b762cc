package cpu_test

import (
	"crypto/sha256"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kiln/kiln/device"
	"github.com/kiln/kiln/device/cpu"
	"github.com/kiln/kiln/device/parity"
	"github.com/kiln/kiln/train/graph"
)

// eachSet runs a test under every instruction set. A short run, which suits the race detector, takes
// only plain Go, since the detector cannot see into assembly.
func eachSet(t *testing.T, test func(t *testing.T, set string)) {
	t.Helper()
	sets := cpu.InstructionSets()
	if testing.Short() {
		sets = []string{"go"}
	}
	for _, set := range sets {
		t.Run(set, func(t *testing.T) {
			t.Parallel()
			test(t, set)
		})
	}
}

func TestOperationsMatchTheReference(t *testing.T) {
	eachSet(t, func(t *testing.T, set string) {
		t.Helper()
		dev := open(t, set, 2)
		for i, c := range parity.Cases() {
			if testing.Short() && (c.Heavy || i%8 > 0) {
				continue
			}
			_, err := parity.Check(dev, c, false)
			assert.NoError(t, err)
		}
	})
}

func (n net) parityCase() parity.Case {
	build := func(dev device.Device, seed uint64) (*device.Plan, error) {
		program, err := n.compile(dev, seed)
		if err != nil {
			return nil, err
		}
		return program.Plan(), nil
	}
	return parity.Case{Group: "net", Name: n.String(), Steps: 2, Build: build}
}

var (
	lone = graph.Objective{Sigmoid: true}
	turn = &graph.Warp{Shift: 2, Rotate: 0.3, Zoom: 0.1, Fill: 1}
)

// paths pairs each fast path with a net that must take it, under every instruction set.
var paths = []struct {
	kernel string
	net
}{
	{"narrow-layer", net{input: []int{1603}, classes: 7, batch: 150, rule: device.Momentum, decay: 0.1}},
	{"narrow-update", net{input: []int{65}, classes: 1, batch: 9, loss: lone}},
	{"narrow-update", net{input: []int{3500}, classes: 11, batch: 1}},
	{"dense-update-sparse", net{input: []int{301}, classes: 5, models: 31, batch: 37, zeros: 0.8}},
	{"group-update", net{input: []int{301}, classes: 7, models: 39, batch: 131, zeros: 0.8}},
	{"group-layer", net{input: []int{130}, classes: 35, models: 11, batch: 17, zeros: 0.7, rule: device.Momentum, decay: 0.01}},
	{"group-layer", net{input: []int{50}, classes: 1, models: 260, batch: 30, zeros: 0.7, loss: lone, decay: 0.01}},
	{"dense-layer-sparse", net{input: []int{131}, classes: 3, models: 23, batch: 270, zeros: 0.8, decay: 0.01}},
	{"dense-layer-sliced-sparse", net{input: []int{411}, layers: "dense:150 relu dense:33 tanh", classes: 3, batch: 41, zeros: 0.7}},
	{"dense-layer-sliced-sparse", net{input: []int{500}, layers: "dense:270 relu", classes: 3, batch: 1, task: predicting}},
	{"dense-layer-sliced", net{input: []int{300}, layers: "dense:460 sigmoid dropout:30 dense:80 relu dropout:50", classes: 47, batch: 19}},
	{"dense-update", net{input: []int{17}, classes: 65, batch: 1100}},
	{"dense-input-grad", net{input: []int{70}, layers: "dense:70 relu dense:1030", classes: 2, batch: 4}},
	{"conv-filter-grad-pooled", net{input: []int{13, 17, 1}, layers: "conv:24x5 relu pool:2", classes: 7, batch: 17}},
	{"conv-filter-grad-sparse", net{input: []int{11, 9, 33}, layers: "conv:37x3 relu pool:2", classes: 5, batch: 9}},
	{"conv-filter-grad-sparse", net{input: []int{12, 14, 25}, layers: "valid:7x4 pool:3 tanh", classes: 5, batch: 3}},
	{"conv-input-grad-sparse", net{input: []int{11, 12, 3}, layers: "conv:9x3 tanh valid:35x4 pool:2 relu dropout:20", classes: 4, batch: 5}},
	{"conv-input-grad-sparse", net{input: []int{4, 5, 1}, layers: "conv:40x1 conv:33x4 pool:2", classes: 4, batch: 2}},
	{"conv-input-grad", net{input: []int{9, 7, 2}, layers: "conv:17x2 relu conv:70x2 sigmoid", classes: 4, batch: 3, warp: turn}},
	{"unpool", net{input: []int{40, 35, 1}, layers: "valid:5x3 relu conv:6x3 pool:3", classes: 4, batch: 3}},
	{"conv-input-grad-winograd", net{input: []int{11, 12, 1}, layers: "conv:31x1 tanh conv:30x3 relu", classes: 4, batch: 9}},
	{"conv-layer-winograd", net{input: []int{18, 13, 32}, layers: "conv:30x5 relu pool:2", classes: 4, batch: 5}},
	{"conv-layer-winograd", net{input: []int{16, 8, 32}, layers: "conv:32x3 relu", classes: 4, batch: 9, blank: true}},
	{"conv-layer", net{input: []int{14, 14, 2}, layers: "conv:8x3 relu pool:2 dense:20 relu", classes: 4, batch: 33, task: evaluating}},
}

func TestFastPathsAreTakenAndMatchTheReference(t *testing.T) {
	if testing.Short() {
		t.Skip("the reference is slow under the race detector, and the test of threads takes the same paths")
	}
	eachSet(t, func(t *testing.T, set string) {
		t.Helper()
		dev := open(t, set, 3)
		for _, p := range paths {
			result, err := parity.Check(dev, p.parityCase(), true)
			if assert.NoError(t, err) {
				assert.Contains(t, strings.Split(strings.Join(result.Kernels, "+"), "+"), p.kernel, "%v", p.net)
			}
		}
	})
}

func TestRandomDenseNetsMatchTheReference(t *testing.T) {
	eachSet(t, func(t *testing.T, set string) {
		t.Helper()
		dev, random := open(t, set, 5), rand.New(rand.NewPCG(1, 2))
		pick := func(sizes ...int) int { return sizes[random.IntN(len(sizes))] }
		hidden := []string{"", "", "dense:1", "dense:16 tanh", "dense:67 relu dropout:25", "dense:130 sigmoid dense:9 relu"}
		for range 30 {
			n := net{
				input: []int{pick(1, 8, 64, 257, 800)}, layers: hidden[random.IntN(len(hidden))], classes: pick(2, 10, 25, 70),
				batch: pick(1, 2, 5, 16, 33), rule: device.Rule(pick(0, 1)), decay: float32(pick(0, 1)) / 10,
				zeros: float64(pick(0, 9)) / 10, task: task(pick(0, 0, 0, 1, 2)),
			}
			_, err := parity.Check(dev, n.parityCase(), random.IntN(5) > 0)
			assert.NoError(t, err)
		}
	})
}

// digest runs a net, and sums up the bits that it leaves.
func (n net) digest(t *testing.T, dev device.Device, fuse bool) []byte {
	t.Helper()
	compiled, err := n.compile(dev, 1)
	require.NoError(t, err)
	plan, hash := *compiled.Plan(), sha256.New()
	plan.Fuse = fuse
	program, err := dev.Load(&plan)
	require.NoError(t, err)
	require.NoError(t, program.Run(3))
	for _, v := range plan.Values {
		if v.Buffer != nil {
			contents := make([]byte, v.Size())
			require.NoError(t, dev.Read(contents, v.Buffer))
			hash.Write(contents)
		}
	}
	return hash.Sum(nil)
}

func TestAModelThatDivergesChangesNoBitOfItsNeighbours(t *testing.T) {
	eachSet(t, func(t *testing.T, set string) {
		t.Helper()
		dev := open(t, set, 3)
		for _, models := range []int{5, 39} { // as one product, and dealt out
			const classes, wild = 7, 2
			n := net{input: []int{60}, classes: classes, models: models, batch: 21, zeros: 0.8, rule: device.Adam, decay: 0.01}
			sound := func(poison float32) (kept []float32) {
				program, err := n.compile(dev, 1)
				require.NoError(t, err)
				ops := program.Plan().Ops
				update := ops[slices.IndexFunc(ops, func(op device.Op) bool {
					update, ok := op.(device.Update)
					return ok && update.Len > models*classes
				})].(device.Update)
				buffer, weights := program.Plan().At(update.Weights).Buffer, make([]float32, update.Len)
				require.NoError(t, dev.Read(device.Bytes(weights), buffer))
				weights[wild*classes] = poison
				require.NoError(t, dev.Write(buffer, device.Bytes(weights)))
				require.NoError(t, program.Run(3))
				require.NoError(t, dev.Read(device.Bytes(weights), buffer))
				for row := range slices.Chunk(weights, models*classes) {
					kept = append(kept, slices.Delete(row, wild*classes, (wild+1)*classes)...)
				}
				return kept
			}
			assert.Equal(t, sound(0), sound(float32(math.Inf(1))), "%d models", models)
		}
	})
}

func TestBitsDoNotDependOnTheThreads(t *testing.T) {
	nets := []net{
		{input: []int{784}, layers: mlp, classes: 10, batch: 100, rule: device.Adam, zeros: 0.8},
		{input: []int{300}, layers: "dense:300 relu", classes: 260, batch: 270, rule: device.AdamW},
		{input: digits, layers: lean, classes: 10, batch: 30, rule: device.Adam, warp: turn},
	}
	counts := []int{2, 7, 64}
	if testing.Short() {
		nets, counts = nil, []int{2}
	}
	for _, p := range paths {
		nets = append(nets, p.net)
	}
	eachSet(t, func(t *testing.T, set string) {
		t.Helper()
		alone := open(t, set, 1)
		for _, n := range nets {
			for _, fuse := range []bool{true, false} {
				want := n.digest(t, alone, fuse)
				for _, threads := range counts {
					assert.Equal(t, want, n.digest(t, open(t, set, threads), fuse), "%v, %d threads, fused %v", n, threads, fuse)
				}
			}
		}
	})
}
