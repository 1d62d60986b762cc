//go:build cuda

package cuda_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kiln/kiln/device"
	"github.com/kiln/kiln/device/cuda"
	"github.com/kiln/kiln/device/parity"
	"github.com/kiln/kiln/train/graph"
)

// path is a net, and the kernels that a step of it launches on a card that the stand-in poses as.
type path struct {
	card, kernels string
	net           net
}

var weighted = graph.Objective{Smoothing: 0.1, ClassWeights: []float32{0.5, 2, 1, 1.5, 0.7, 1, 3}}

// paths has none of the shapes that the kernels are timed on.
var paths = map[string]path{
	"linear, a table": {h100, "linear_block", net{
		input: []int{13}, floats: true, outputs: 7, batch: 37, rule: device.AdamW, curve: device.OneCycle, objective: weighted,
	}},
	"linear, one sigmoid and one row": {t4, "linear_block", net{
		input: []int{8}, outputs: 1, batch: 1, rule: device.Momentum, objective: graph.Objective{Sigmoid: true},
	}},
	"linear, more rows than loaders": {t4, "linear_block", net{input: []int{3}, outputs: 2, batch: 301}},
	"linear, a cluster of 16": {h100, "linear_cluster_16", net{
		input: []int{1100}, outputs: 7, batch: 61, rule: device.Adam, curve: device.Cosine, objective: weighted,
	}},
	"linear, no cluster of 16": {"sm_120", "linear_cluster_8", net{input: []int{1100}, outputs: 7, batch: 29, steps: 2}},
	"linear, odd width and many classes": {h100, "linear_cluster_16", net{
		input: []int{467}, outputs: 47, batch: 29, objective: graph.Objective{Sigmoid: true, Smoothing: 0.2},
	}},
	"sweep, clusters of 8": {h100, "linear_cluster_8", net{
		input: []int{500}, floats: true, outputs: 6, batch: 42, models: 11, rule: device.Momentum, steps: 2,
	}},
	"sweep, clusters of 4": {h100, "linear_cluster_4", net{
		input: []int{120}, outputs: 9, batch: 30, models: 63, rule: device.AdamW, steps: 2,
	}},
	"sweep, blocks": {t4, "linear_block", net{input: []int{20}, outputs: 3, batch: 18, models: 101, steps: 2}},
	"linear, a grid": {t4, "linear_grid", net{
		input: []int{900}, outputs: 7, batch: 45, rule: device.Adam, curve: device.OneCycle, objective: weighted,
	}},
	"sweep, a grid": {t4, "linear_grid", net{input: []int{701}, floats: true, outputs: 4, batch: 30, models: 7, steps: 2}},

	"linear, too large for the chip": {t4, "matmul_nn_thin loss_and_gradient update_layers", net{
		input: []int{260}, floats: true, outputs: 333, batch: 45, steps: 2,
	}},
	"sweep, too large for the chip": {t4, "matmul_nn_medium loss_and_gradient update_layers", net{
		input: []int{130}, outputs: 70, batch: 60, models: 17, rule: device.Adam, steps: 2,
	}},
	"linear, warped": {h100, "head update_layers", net{input: []int{9, 11, 1}, warp: true, outputs: 3, batch: 5}},
	"dense, all in the head": {h100, "head update_layers", net{
		input: []int{21}, floats: true, hidden: []layer{dense(300), tanh, dropout, dense(18), sigmoid, dense(8), relu},
		outputs: 7, batch: 9, rule: device.Adam, curve: device.Cosine, objective: weighted, steps: 5,
	}},
	"dense, wide": {h100, "matmul_nn_thin matmul_nn_thin head matmul_nt_thin update_layers", net{
		input: []int{77}, hidden: []layer{dense(250), sigmoid, dropout, dense(211), relu, dropout},
		outputs: 5, batch: 19, rule: device.Momentum,
	}},
	"dense, deep": {t4, "matmul_nn_thin matmul_nn_thin matmul_nn_thin head matmul_nt_thin matmul_nt_thin update_layers update_layers", net{
		input: []int{6}, hidden: slices.Repeat([]layer{dense(9), tanh}, 6), outputs: 1, batch: 4, objective: graph.Objective{Sigmoid: true},
	}},
	"dense, split": {h100, "matmul_nn_thin sum_outputs head update_layers", net{
		input: []int{5003}, hidden: []layer{dense(12), tanh, dropout}, outputs: 3, batch: 5, steps: 2,
	}},
	"conv, odd": {h100, "direct_conv conv_small head conv_input_gradient_narrow direct_filter_gradient update_layers update_layers", net{
		input: []int{13, 17, 3}, warp: true, outputs: 7, batch: 5, rule: device.AdamW, curve: device.OneCycle,
		hidden: []layer{conv(5, 4, 3, graph.Same), tanh, pool(2), dropout, conv(7, 2, 2, graph.Valid), pool(3), relu},
	}},
	"conv, in fours": {t4, "conv_small conv_small matmul_nn_thin head matmul_nt_thin conv_input_gradient_narrow sum_input_gradients update_layers update_layers", net{
		input: []int{18, 15, 4}, floats: true, outputs: 4, batch: 13, rule: device.Adam, steps: 2,
		hidden: []layer{conv(8, 3, 3, graph.Same), relu, pool(2), conv(36, 3, 3, graph.Same), sigmoid, pool(2), dense(130), relu},
	}},
	"conv, one band of one image": {h100, "direct_conv head direct_filter_gradient update_layers update_layers", net{
		input: []int{3, 9, 2}, hidden: []layer{conv(70, 5, 4, graph.Same), pool(2), sigmoid}, outputs: 3, batch: 1,
	}},
	"conv, whole images to a block": {t4, "direct_conv head direct_filter_gradient update_layers update_layers", net{
		input: []int{11, 12, 1}, hidden: []layer{conv(12, 3, 3, graph.Valid), pool(2), tanh}, outputs: 3, batch: 67, steps: 2,
	}},
	"conv, the largest window": {h100, "conv_medium head update_layers update_layers", net{
		input: []int{17, 16, 1}, hidden: []layer{conv(6, 1, 1, graph.Same), pool(8)}, outputs: 3, batch: 3,
	}},

	"evaluation": {h100, "gather direct_conv matmul_nn_thin matmul_nn_thin loss_and_accuracy tally", net{
		input: []int{9, 9, 2}, hidden: []layer{conv(6, 3, 3, graph.Valid), relu, pool(2), dense(17), tanh},
		outputs: 7, batch: 11, objective: weighted, evaluates: true, steps: 4,
	}},
	"evaluation of a sweep": {t4, "gather matmul_nn_thin loss_and_accuracy tally advance", net{
		input: []int{31}, outputs: 3, batch: 7, models: 9, evaluates: true,
	}},
	"evaluation of a short sweep": {t4, "gather matmul_nn_thin loss_and_accuracy tally", net{
		input: []int{31}, outputs: 3, batch: 7, models: 3, evaluates: true,
	}},
	"prediction": {t4, "matmul_nn_thin matmul_nn_thin softmax", net{
		input: []int{33}, hidden: []layer{dense(20), relu}, outputs: 3, batch: 2, predicts: true, steps: 1,
	}},

	// The smallest nets on which the tiles that are meant for large products are chosen.
	"wide": {t4, "matmul_nn_wide matmul_nn_wide head matmul_nt_wide update_layers update_layers", net{
		input: []int{5}, floats: true, hidden: []layer{dense(318), tanh, dense(317), tanh}, outputs: 2, batch: 1021, steps: 1,
	}},
	"wide gradient": {t4, "matmul_nn_medium sum_outputs loss_and_gradient matmul_tn_wide update_layers", net{input: []int{637}, outputs: 510, batch: 190, steps: 1}},
	"large conv": {t4, "conv_medium conv_medium head conv_input_gradient_medium conv_filter_gradient_medium update_layers update_layers", net{
		input: []int{16, 16, 12}, hidden: []layer{conv(62, 3, 3, graph.Same), tanh, conv(61, 3, 2, graph.Valid), pool(3)},
		outputs: 2, batch: 30, steps: 1,
	}},
}

func TestParity(t *testing.T) {
	launched, emulatedPaths := map[string]bool{}, 0
	check := func(t *testing.T, dev device.Device, c parity.Case, fuse bool) string {
		t.Helper()
		kernels := checkBothWays(t, dev, c, fuse).Kernels
		for _, name := range kernels {
			launched[name] = true
		}
		return strings.Join(kernels, " ")
	}

	for _, card := range []string{h100, t4} {
		t.Run("operations on "+card, func(t *testing.T) {
			dev := open(t, card)
			for _, c := range parity.Cases() {
				if !c.Heavy || !emulated(dev) {
					t.Run(c.String(), func(t *testing.T) { check(t, dev, c, false) })
				}
			}
		})
	}
	for name, p := range paths {
		t.Run(name, func(t *testing.T) {
			dev := open(t, p.card)
			kernels := check(t, dev, p.net.named(name), true)
			if emulated(dev) {
				emulatedPaths++
				assert.Equal(t, p.kernels, kernels)
			}
			assert.NotContains(t, kernels, "bias_add", "the plain path was taken")
		})
	}
	if emulatedPaths == len(paths) { // not on a real card, which has no use for some, nor under -run
		for _, k := range cuda.Declared() {
			assert.True(t, launched[k.Name], "no case launches %s", k.Name)
		}
	}
}

func TestUnfusedNetsTakeAKernelForEachOperation(t *testing.T) {
	for _, name := range []string{"linear, a table", "conv, odd", "evaluation"} {
		t.Run(name, func(t *testing.T) {
			kernels := checkBothWays(t, open(t, h100), paths[name].net.named(name), false).Kernels
			assert.Subset(t, kernels, []string{"gather", "bias_add", "cross_entropy", "tally", "advance"})
		})
	}
}

func TestAPoolingWindowLargerThanATileRunsUnfused(t *testing.T) {
	n := net{input: []int{9, 9, 1}, hidden: []layer{conv(2, 3, 3, graph.Same), pool(9)}, outputs: 2, batch: 2}
	assert.Contains(t, checkBothWays(t, open(t, h100), n.named("pool 9"), true).Kernels, "max_pool")
}

// A run is cut into graphs of three lengths, or into launches of the persistent kernel.
func TestLongRunsEqualSingleSteps(t *testing.T) {
	for name, hidden := range map[string][]layer{"persistent": nil, "fused": {dense(4), tanh, dropout}} {
		t.Run(name, func(t *testing.T) {
			n := net{input: []int{5}, hidden: hidden, outputs: 5, batch: 7, steps: 133}
			_, err := parity.Check(open(t, h100), n.named(name), true)
			require.NoError(t, err)
		})
	}
}

func TestRandomNets(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	for i := range 60 {
		n, card := randomNet(r), []string{h100, t4, "sm_80", "sm_86"}[i%4]
		t.Run(fmt.Sprint(i), func(t *testing.T) {
			assert.NotContains(t, checkBothWays(t, open(t, card), n.named(t.Name()), true).Kernels, "bias_add")
		})
	}
}

func randomNet(r *rand.Rand) net {
	size := func(most int) int { return 1 + r.IntN(most) }
	n := net{
		input: []int{3 + size(12), 3 + size(12), size(4)}, floats: r.IntN(2) == 0, warp: r.IntN(4) == 0,
		outputs: 1 + size(20), batch: size(20), objective: graph.Objective{Sigmoid: r.IntN(3) == 0},
		rule: device.Rule(r.IntN(4)), curve: device.Curve(r.IntN(3)), evaluates: r.IntN(5) == 0, steps: 2,
	}
	finish := func() {
		n.hidden = append(n.hidden, [][]layer{nil, {relu}, {sigmoid}, {tanh}}[r.IntN(4)]...)
		if r.IntN(3) == 0 {
			n.hidden = append(n.hidden, dropout)
		}
	}
	side := min(n.input[0], n.input[1])
	for range r.IntN(3) {
		kernel, padding := size(min(side, 4)), graph.Padding(r.IntN(2) == 0)
		if padding == graph.Valid {
			side -= kernel - 1
		}
		n.hidden = append(n.hidden, conv(size(12), kernel, size(kernel), padding))
		if window := size(min(side, 3)); window > 1 {
			n.hidden, side = append(n.hidden, pool(window)), side/window
		}
		finish()
	}
	for range r.IntN(3) {
		n.hidden = append(n.hidden, dense(size(150)))
		finish()
	}
	if len(n.hidden) == 0 {
		n.models = size(5)
	}
	return n
}
