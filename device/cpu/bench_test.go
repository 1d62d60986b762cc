package cpu_test

import (
	"slices"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/kiln/kiln/device"
	"github.com/kiln/kiln/mnist"
)

const (
	mlp  = "dense:256 relu dense:128 relu"
	cnn  = "conv:32x5 relu pool:2 conv:64x5 relu pool:2 dense:1024 relu"
	lean = "valid:16x5 pool:2 relu valid:32x5 pool:2 relu dense:256 relu"
	deep = "conv:32x5 relu pool:2 conv:64x3 relu conv:64x3 relu pool:2 dense:256 relu dropout:25"
)

var digits = []int{28, 28, 1}

// workloads train on MNIST where their input is its shape and they set no share of zeros.
var workloads = []struct {
	name string
	net
}{
	{"softmax", net{input: digits, classes: 10, batch: 100, rate: 0.5}},
	{"mlp", net{input: digits, layers: mlp, classes: 10, batch: 100, rule: device.Adam, rate: 1e-3}},
	{"cnn", net{input: digits, layers: cnn + " dropout:50", classes: 10, batch: 50, rule: device.Adam, rate: 1e-4}},
	{"probe", net{input: []int{1024}, classes: 1000, batch: 1024, rate: 0.5, rows: 50_000}},
	{"sweep", net{input: digits, classes: 10, batch: 100, models: 64}},
	{"lean", net{input: digits, layers: lean, classes: 10, batch: 128, rule: device.Adam, rate: 3e-3}},
	{"deep", net{input: digits, layers: deep, classes: 10, batch: 128, rule: device.AdamW, rate: 1e-3, warp: turn}},
	{"colour", net{
		input: []int{32, 32, 3}, layers: "conv:32x3 relu pool:2 conv:64x3 relu pool:2 dense:128 relu",
		classes: 10, batch: 64, rule: device.Adam, rate: 1e-4, rows: 2000,
	}},
	{"softmax-batch1", net{input: digits, classes: 10, batch: 1}},
	{"softmax-batch1000", net{input: digits, classes: 10, batch: 1000}},
	{"softmax-classes47", net{input: digits, classes: 47, batch: 100}},
	{"mlp-batch1", net{input: digits, layers: mlp, classes: 10, batch: 1, rule: device.Adam, rate: 1e-4}},
	{"mlp-batch32", net{input: digits, layers: mlp, classes: 10, batch: 32, rule: device.Adam, rate: 1e-3}},
	{"mlp-batch1000", net{input: digits, layers: mlp, classes: 10, batch: 1000, rule: device.Adam, rate: 1e-3}},
	{"mlp-width500", net{input: digits, layers: "dense:500 relu dense:100 relu", classes: 10, batch: 100, rule: device.Adam, rate: 1e-3}},
	{"mlp-halfzero", net{input: digits, layers: mlp, classes: 10, batch: 100, rule: device.Adam, rate: 1e-4, rows: 5000, zeros: 0.5}},
	{"table", net{input: []int{4}, classes: 3, batch: 32, rule: device.Adam, rows: 150}},
	{"embeddings", net{input: []int{384}, classes: 40, batch: 256, rule: device.Adam, rows: 50_000}},
	{"evaluate-softmax", net{input: digits, classes: 10, batch: 1000, task: evaluating}},
	{"evaluate-mlp", net{input: digits, layers: mlp, classes: 10, batch: 1000, task: evaluating}},
	{"evaluate-cnn", net{input: digits, layers: cnn, classes: 10, batch: 250, task: evaluating}},
	{"predict-softmax", net{input: digits, classes: 10, batch: 1, task: predicting, zeros: 0.8}},
	{"predict-mlp", net{input: digits, layers: mlp, classes: 10, batch: 1, task: predicting, zeros: 0.8}},
	{"predict-cnn", net{input: digits, layers: cnn, classes: 10, batch: 1, task: predicting, zeros: 0.8}},
}

var loadDigits = sync.OnceValues(mnist.Load)

func (n net) withDigits(tb testing.TB) net {
	tb.Helper()
	if slices.Equal(n.input, digits) && n.zeros == 0 {
		splits, err := loadDigits()
		require.NoError(tb, err)
		n.pixels, n.labels = splits.Train.Pixels, splits.Train.Labels
	}
	return n
}

// BenchmarkStep times one step of each workload. Set KILN_CPU for another instruction set.
func BenchmarkStep(b *testing.B) {
	for _, w := range workloads {
		b.Run(w.name, func(b *testing.B) {
			program, err := w.withDigits(b).compile(open(b, "", 0), 1)
			require.NoError(b, err)
			defer program.Close()
			steps := b.N // a trainer takes many in one call, and a predictor one
			if w.task == predicting {
				steps = 1
			}
			b.ResetTimer()
			for range b.N / steps {
				if err := program.Run(steps); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
