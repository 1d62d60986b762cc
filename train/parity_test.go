package train_test

import (
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kiln/kiln/device/chain"
	"github.com/kiln/kiln/device/parity"
	"github.com/kiln/kiln/device/reference"
	"github.com/kiln/kiln/train"
	"github.com/kiln/kiln/train/cases"
	"github.com/kiln/kiln/train/model"
)

// A plan that is not seen as a chain is still right, only slow, so nothing else would notice.
func TestOrdinaryModelsAreChains(t *testing.T) {
	for _, c := range cases.All() {
		plan, err := c.Build(reference.New(), 1)
		require.NoError(t, err, c)
		if irregular := strings.Contains(c.Name, "[dropout"); !irregular {
			assert.NotNil(t, chain.Match(plan), c)
		}
	}
}

func pick[T any](r *rand.Rand, choices ...T) T { return choices[r.IntN(len(choices))] }

// randomNet draws a model, its data's shape and its training. Most are chains, and some are not.
func randomNet(r *rand.Rand) cases.Net {
	c := cases.Net{
		Shape: []int{1 + r.IntN(70)}, Classes: 2 + r.IntN(pick(r, 3, 40)), Density: pick(r, 0, 0.15, 0.5),
		Recipe: train.Recipe{
			Layers: model.Layers{}, Steps: 2, Batch: 1 + r.IntN(pick(r, 4, 40)), InOrder: r.IntN(4) == 0,
			Optimizer: pick(r, train.SGD, train.Momentum, train.Adam, train.AdamW), Rate: pick(r, 0.01, 0.05),
			Schedule: pick(r, train.Constant, train.Cosine), Loss: pick(r, train.Softmax, train.Softmax, train.Sigmoid),
			WeightDecay: new(pick(r, 0, 0.1)), Smoothing: new(pick(r, 0, 0.1)), Balanced: r.IntN(4) == 0,
		},
	}
	add := func(layers ...model.Layer) { c.Recipe.Layers = append(c.Recipe.Layers, layers...) }
	sometimes := func(layers ...model.Layer) {
		if r.IntN(4) > 0 {
			add(pick(r, layers...))
		}
	}
	activations := []model.Layer{model.ReLU(), model.ReLU(), model.Sigmoid(), model.Tanh()}
	if r.IntN(3) > 0 {
		c.Shape = []int{3 + r.IntN(12), 3 + r.IntN(12), 1 + r.IntN(4)}
		c.Recipe.Centre, c.Recipe.Shift = new(r.IntN(3) == 0), new(pick(r, 0, 0, 1.5))
		side := min(c.Shape[0], c.Shape[1])
		for range r.IntN(3) {
			c.Recipe.Batch = 1 + c.Recipe.Batch%6
			conv := model.Conv(pick(r, 1+r.IntN(20), 16, 32), 1+r.IntN(5))
			if conv.Valid = conv.Kernel <= side && r.IntN(2) == 0; conv.Valid {
				side -= conv.Kernel - 1
			}
			add(conv)
			sometimes(activations...)
			if window := 2 + r.IntN(2); window <= side && r.IntN(3) > 0 {
				add(model.Pool(window))
				side /= window
			}
			if r.IntN(4) == 0 {
				add(pick(r, model.Dropout(0.2), model.Tanh()))
			}
		}
	}
	for range r.IntN(3) {
		add(model.Dense(pick(r, 2+r.IntN(70), 16, 64)))
		sometimes(activations...)
		if r.IntN(3) == 0 {
			add(model.Dropout(0.4))
		}
	}
	if len(c.Recipe.Layers) == 0 {
		c.Rates, c.Decays = pick(r, 1, 1+r.IntN(5)), 1+r.IntN(2)
	}
	return c
}

func TestRandomNetsAgreeWithTheReference(t *testing.T) {
	dev := openBackEnd(t)
	for seed := range uint64(randomNets) {
		for _, c := range randomNet(rand.New(rand.NewPCG(seed, 0))).Cases("random net") {
			for _, fuse := range []bool{true, false} {
				_, err := parity.Check(dev, c, fuse)
				assert.NoError(t, err, "seed %d, fuse %v", seed, fuse)
			}
		}
	}
}
