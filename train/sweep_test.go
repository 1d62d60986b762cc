package train_test

import (
	"context"
	"math"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kiln/kiln/train"
	"github.com/kiln/kiln/train/model"
)

func TestEachModelOfASweepMatchesItselfTrainedAlone(t *testing.T) {
	for name, c := range map[string]struct {
		base train.Recipe
		axes []train.Axis
	}{
		"as one plan": {train.Recipe{Steps: 8}, []train.Axis{{Setting: "lr", Values: []float64{0.01, 0.1, 0.5}}, {Setting: "weight-decay", Values: []float64{0, 0.05}}}},
		"stopping early": {
			train.Recipe{Steps: 40, Optimizer: train.Momentum, Patience: new(1)},
			[]train.Axis{{Setting: "lr", Values: []float64{0.02, 0.5}}, {Setting: "seed", Values: []float64{1, 2}}},
		},
		"side by side": {
			train.Recipe{Layers: layers(t, "dense:8,tanh"), Steps: 5},
			[]train.Axis{{Setting: "batch", Values: []float64{7, 20}}, {Setting: "lr", Values: []float64{0.001, 0.01}}},
		},
	} {
		t.Run(name, func(t *testing.T) {
			splits := fewDigits(t)
			var last train.Progress
			options := train.Options{Device: openBackEnd(t), EvalEvery: train.FinalOnly, Progress: func(p train.Progress) { last = p }}
			swept, err := train.Sweep(t.Context(), splits, c.base, c.axes, options)
			require.NoError(t, err)
			require.Len(t, swept.Trials, len(c.axes[0].Values)*len(c.axes[1].Values))
			assert.Equal(t, len(swept.Trials)*c.base.Steps, last.Step)

			for rank, trial := range swept.Trials {
				recipe := c.base
				for _, choice := range trial.Choices {
					for _, n := range train.Numbers() {
						if n.Name == choice.Setting {
							require.NoError(t, n.Set(&recipe, choice.Value))
						}
					}
				}
				alone := fit(t, splits, recipe, train.Options{EvalEvery: train.FinalOnly})
				assert.InEpsilon(t, alone.Validation.Loss, trial.Loss, 1e-5, trial)
				assert.Equal(t, alone.Validation.Accuracy(), trial.Accuracy, trial)
				assert.Equal(t, alone.History.Steps, trial.Steps, trial)
				assert.LessOrEqual(t, trial.Accuracy, swept.Trials[max(rank-1, 0)].Accuracy)
				if rank == 0 {
					assert.Equal(t, alone.Recipe, swept.Best.Recipe)
					assert.InDeltaSlice(t, alone.Model.Weights["fc1.weight"].Data(), swept.Best.Model.Weights["fc1.weight"].Data(), 1e-5)
				}
			}
		})
	}
}

func TestSixtyFourRatesOnAllOfMNISTMatchThemselvesAlone(t *testing.T) {
	if testing.Short() {
		t.Skip("slow under the race detector")
	}
	splits, rates := digits(t), make([]float64, 64)
	for i := range rates {
		rates[i] = 0.01 * math.Pow(100, float64(i)/63)
	}
	base, options := train.Recipe{Steps: 1100}, train.Options{Device: open(t, "cpu", 0), EvalEvery: train.FinalOnly}
	swept, err := train.Sweep(t.Context(), splits, base, []train.Axis{{Setting: "lr", Values: rates}}, options)
	require.NoError(t, err)
	require.Len(t, swept.Trials, len(rates))
	for rank, trial := range swept.Trials {
		base.Rate = trial.Rate
		alone := fit(t, splits, base, options)
		assert.InEpsilon(t, alone.Validation.Loss, trial.Loss, 1e-5, trial)
		if rank == 0 {
			assert.InDeltaSlice(t, alone.Model.Weights["fc1.weight"].Data(), swept.Best.Model.Weights["fc1.weight"].Data(), 1e-5)
		}
	}
}

func TestASweepOutlivesAModelThatDiverges(t *testing.T) {
	splits, options := fewDigits(t), train.Options{Device: openBackEnd(t), EvalEvery: train.FinalOnly}
	swept, err := train.Sweep(t.Context(), splits, train.Recipe{Steps: 8}, []train.Axis{{Setting: "lr", Values: []float64{1e38, 0.5, 3e38}}}, options)
	require.NoError(t, err)
	assert.InDelta(t, fit(t, splits, train.Recipe{Steps: 8}, options).Test.Loss, swept.Best.Test.Loss, 1e-5)
	assert.Empty(t, swept.Trials[0].Failure)
	assert.Contains(t, swept.Trials[1].Failure, "stopped being finite")
	assert.Contains(t, swept.Trials[2].Failure, "stopped being finite")

	_, err = train.Sweep(t.Context(), splits, train.Recipe{Steps: 8}, []train.Axis{{Setting: "lr", Values: []float64{1e38}}}, options)
	assert.ErrorContains(t, err, "every model failed")
}

func TestASweepCutShortKeepsWhatHadFinished(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	options := train.Options{Device: open(t, "cpu", 1), Progress: func(p train.Progress) {
		if p.Step > 20 {
			cancel()
		}
	}}
	options.Start = func(o train.Outline) {
		assert.Contains(t, o.History.Settings, model.Setting{Name: "steps", Value: "10,1000000000"})
	}
	swept, err := train.Sweep(ctx, fewDigits(t), train.Recipe{}, []train.Axis{{Setting: "steps", Values: []float64{10, 1e9}}}, options)
	require.ErrorIs(t, err, context.Canceled)
	assert.Len(t, swept.Trials, 1)
	assert.Equal(t, 10, swept.Best.History.Steps)
	assert.Equal(t, swept.Trials[0].Accuracy, swept.Best.Validation.Accuracy(), "and evaluates it, for the report")
}

func TestSweepsThatCannotWorkAreRefused(t *testing.T) {
	unvalidated, many := fewDigits(t), make([]float64, 101)
	unvalidated.Validation = nil
	_, err := train.Sweep(t.Context(), unvalidated, train.Recipe{}, nil, train.Options{})
	require.ErrorContains(t, err, "needs validation rows")
	for want, axes := range map[string][]train.Axis{
		`cannot sweep "colour"`: {{Setting: "colour", Values: []float64{1}}},
		"batch must be":         {{Setting: "batch", Values: []float64{10, 0}}},
		"at most 10000 models":  {{Setting: "seed", Values: many}, {Setting: "patience", Values: many}},
	} {
		_, err := train.Sweep(t.Context(), fewDigits(t), train.Recipe{}, axes, train.Options{})
		require.ErrorAs(t, err, new(train.SettingError))
		assert.ErrorContains(t, err, want)
	}
}
