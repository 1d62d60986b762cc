package cpu_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kiln/kiln/device"
	"github.com/kiln/kiln/device/cpu"
	"github.com/kiln/kiln/device/parity"
	"github.com/kiln/kiln/train/graph"
)

func (n net) parityCase() parity.Case {
	return parity.Case{Group: "net", Name: n.String(), Steps: 2, Build: func(dev device.Device, seed uint64) (*device.Plan, error) {
		program, err := n.compile(dev, seed)
		if err != nil {
			return nil, err
		}
		return program.Plan(), nil
	}}
}

// paths pairs each fast path with a net that must take it.
var paths = []struct {
	kernel string
	net
}{
	{"narrow-layer", net{input: []int{403}, classes: 7, batch: 150, rule: device.Momentum, decay: 0.1}},
	{"narrow-layer", net{input: []int{128}, classes: 1, batch: 9, loss: graph.Objective{Sigmoid: true}}},
	{"dense-update-sparse", net{input: []int{301}, classes: 5, models: 61, batch: 37, zeros: 0.8, decay: 0.01}},
	{"dense-layer-sliced-sparse", net{input: []int{411}, layers: "dense:300 relu dense:33 tanh", classes: 3, batch: 41, zeros: 0.7}},
	{"dense-layer-sliced-sparse", net{input: []int{500}, layers: "dense:270 relu", classes: 3, batch: 1, task: predicting}},
	{"dense-input-grad", net{input: []int{300}, layers: "dense:260 sigmoid dropout:30 dense:280 relu dropout:50", classes: 47, batch: 19}},
	{"dense-update", net{input: []int{70}, classes: 101, batch: 1100}},
	{"dense-update", net{input: []int{1100}, layers: "dense:90 relu", classes: 2, batch: 4}},
	{"conv-filter-grad-pooled", net{input: []int{13, 17, 1}, layers: "conv:24x5 relu pool:2", classes: 7, batch: 37}},
	{"conv-input-grad-sparse", net{input: []int{11, 12, 3}, layers: "conv:9x3 tanh valid:35x4 pool:2 relu dropout:20", classes: 4, batch: 9}},
	{"conv-input-grad", net{input: []int{9, 7, 2}, layers: "conv:17x2 relu conv:70x3 sigmoid", classes: 4, batch: 5, warp: &graph.Warp{Shift: 2, Rotate: 0.3, Fill: 1}}},
	{"unpool", net{input: []int{40, 35, 1}, layers: "valid:5x3 relu conv:6x3 pool:3", classes: 4, batch: 3}},
	{"conv-layer", net{input: []int{14, 14, 2}, layers: "conv:8x3 relu pool:2 dense:20 relu", classes: 4, batch: 33, task: evaluating}},
}

func TestFastPathsMatchTheReferenceWhateverTheThreads(t *testing.T) {
	for _, set := range cpu.InstructionSets() {
		for _, p := range paths {
			t.Run(set+"/"+p.String(), func(t *testing.T) {
				alone, err := parity.Check(open(t, set, 1), p.parityCase(), true)
				require.NoError(t, err)
				assert.Contains(t, strings.Split(strings.Join(alone.Kernels, "+"), "+"), p.kernel)
				for _, threads := range []int{2, 7} {
					shared, err := parity.Check(open(t, set, threads), p.parityCase(), true)
					require.NoError(t, err)
					assert.Equal(t, alone.Digest, shared.Digest, "%d threads", threads)
				}
			})
		}
	}
}
