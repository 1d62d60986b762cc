package train_test

import (
	"crypto/sha256"
	"fmt"
	"math"
	"math/rand/v2"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kiln/kiln/device"
	"github.com/kiln/kiln/mnist"
	"github.com/kiln/kiln/train"
	"github.com/kiln/kiln/train/data"
	"github.com/kiln/kiln/train/model"
)

var loadDigits = sync.OnceValues(mnist.Load)

func digits(t *testing.T) data.Splits {
	t.Helper()
	splits, err := loadDigits()
	require.NoError(t, err)
	return splits
}

// fewDigits is a part of MNIST that even the stand-in driver gets through quickly.
func fewDigits(t *testing.T) data.Splits {
	t.Helper()
	all := digits(t)
	return data.Splits{Name: all.Name, Train: all.Train.Slice(0, 300), Validation: all.Validation.Slice(0, 50), Test: all.Test.Slice(0, 30)}
}

// clusters draws rows around a centre for each class, with class c making up weights[c] of them.
func clusters(t *testing.T, rows, width int, spread float64, weights ...int) data.Splits {
	t.Helper()
	r := rand.New(rand.NewPCG(1, 1))
	var pool, labels []int
	for class, weight := range weights {
		for range weight {
			pool = append(pool, class)
		}
	}
	var values []float32
	for i := range rows {
		labels = append(labels, pool[i%len(pool)])
		for j := range width {
			values = append(values, float32(100+math.Sin(float64((j+1)*(labels[i]+1)))+spread*r.NormFloat64()))
		}
	}
	d, err := data.FromFeatures(values, labels)
	require.NoError(t, err)
	splits, err := data.Prepare(d, nil, data.Holdout{Fraction: 0.25})
	require.NoError(t, err)
	return splits
}

func open(t *testing.T, name string, threads int) device.Device {
	t.Helper()
	dev, err := train.Open(name, train.OpenOptions{NoFallback: true, Threads: threads})
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, dev.Close()) })
	return dev
}

func openBackEnd(t *testing.T) device.Device {
	t.Helper()
	return open(t, backEnd, 0)
}

func fit(t *testing.T, splits data.Splits, recipe train.Recipe, options train.Options) *train.Result {
	t.Helper()
	if options.Device == nil {
		options.Device = openBackEnd(t)
	}
	result, err := train.Fit(t.Context(), splits, recipe, options)
	require.NoError(t, err)
	return result
}

func layers(t *testing.T, text string) model.Layers {
	t.Helper()
	parsed, err := model.ParseLayers(text)
	require.NoError(t, err)
	return parsed
}

// bits sums up a model's file.
func bits(t *testing.T, m *model.Model) string {
	t.Helper()
	file, err := m.Encode()
	require.NoError(t, err)
	return fmt.Sprintf("%x", sha256.Sum256(file))
}

// The values are PyTorch's, in float64.
func TestSoftmaxRegressionGivesTheKnownLosses(t *testing.T) {
	splits := digits(t)
	splits.Validation = nil
	for _, known := range []struct {
		steps          int
		loss, accuracy float64
	}{{1, 1.939908, 0.4075}, {10, 0.828681, 0.7821}, {100, 0.385322, 0.8943}, {1000, 0.299355, 0.9138}, {10_000, 0.272926, 0.9240}} {
		check := func(dev device.Device, unfused bool) {
			options := train.Options{Device: dev, Unfused: unfused, EvalEvery: train.FinalOnly}
			result := fit(t, splits, train.Recipe{Steps: known.steps, InOrder: true}, options)
			assert.InDelta(t, known.loss, result.Test.Loss, 1e-5, "%d steps on %s", known.steps, dev.Info().ID)
			assert.InDelta(t, known.accuracy, result.Test.Accuracy(), 1.5e-4)
			assert.InDelta(t, result.Test.Loss, result.History.Points[0].Loss, 1e-6)
		}
		if known.steps <= knownSteps {
			check(openBackEnd(t), false)
		}
		if known.steps == 10 {
			check(openBackEnd(t), true)
			check(open(t, "reference", 0), false)
		}
	}
}

func TestBitsDependOnTheSeedAndNotOnThreadsOrWatching(t *testing.T) {
	for _, recipe := range []train.Recipe{
		{Steps: 20},
		{Layers: layers(t, "conv:4x3,relu,pool:4,dense:16,tanh,dropout:0.3"), Steps: 6, Batch: 8, Shift: new(1.0)},
		{Layers: layers(t, "dense:8,relu"), Steps: 30, Rate: 0.05, Patience: new(1)},
	} {
		run := func(threads, every int) string {
			return bits(t, fit(t, fewDigits(t), recipe, train.Options{Device: open(t, backEnd, threads), EvalEvery: every}).Model)
		}
		first := run(1, 0)
		assert.Equal(t, first, run(2, 7), recipe.Layers)
		assert.Equal(t, first, run(3, train.FinalOnly), recipe.Layers)
		recipe.Seed = new(uint64(0))
		assert.NotEqual(t, first, run(1, 0), recipe.Layers)
	}
}

func TestProgressReportsEveryEvaluationInOrder(t *testing.T) {
	var steps []int
	var outline train.Outline
	result := fit(t, fewDigits(t), train.Recipe{Steps: 25}, train.Options{
		EvalEvery: 10, Start: func(o train.Outline) { outline = o },
		Progress: func(p train.Progress) {
			if assert.Equal(t, 25, p.Steps); p.Point != nil {
				steps = append(steps, p.Point.Step)
			}
		},
	})
	assert.Equal(t, []int{10, 20, 25}, steps)
	assert.Equal(t, 7850, outline.Stages.Count())
	points := result.History.Points
	assert.Equal(t, "validation", points[2].On)
	assert.Equal(t, result.Validation.Accuracy(), points[2].Accuracy)
	assert.Greater(t, points[0].TrainLoss, 2*points[2].TrainLoss)

	first := fit(t, fewDigits(t), train.Recipe{Steps: 1}, train.Options{}).History.Points[0]
	assert.InDelta(t, math.Log(10), first.TrainLoss, 1e-6, "from zero, every class is as likely")
}

func TestEarlyStoppingKeepsTheBestWeights(t *testing.T) {
	splits := clusters(t, 80, 20, 3, 1, 1) // noisy enough to be learnt by heart
	recipe := train.Recipe{Layers: layers(t, "dense:32,relu"), Steps: 3000, Batch: 20, Rate: 0.01, Patience: new(4)}
	stopped := fit(t, splits, recipe, train.Options{EvalEvery: 3})
	history := stopped.History
	assert.Equal(t, history.Kept+4*3, history.Steps, "four epochs of three steps")
	for _, p := range history.Points {
		assert.GreaterOrEqual(t, p.Loss, stopped.Validation.Loss-1e-6)
	}
	recipe.Steps, recipe.Patience = history.Kept, nil
	assert.Equal(t, bits(t, fit(t, splits, recipe, train.Options{}).Model), bits(t, stopped.Model))
}

func TestALossThatIsNotFiniteEndsTheRun(t *testing.T) {
	for _, recipe := range []train.Recipe{
		{Rate: 1e38, Steps: 20}, {Rate: 3e38, Steps: 1}, {Rate: 1e38, Steps: 20, Optimizer: train.SGD, Layers: layers(t, "dense:8,relu")},
	} {
		_, err := train.Fit(t.Context(), fewDigits(t), recipe, train.Options{Device: openBackEnd(t), EvalEvery: train.FinalOnly})
		var diverged train.DivergedError
		require.ErrorAs(t, err, &diverged)
		assert.LessOrEqual(t, diverged.Step, 3)
	}
	huge := fit(t, fewDigits(t), train.Recipe{Rate: 1e20, Steps: 5}, train.Options{})
	assert.Greater(t, huge.Test.Loss, 1e15, "a large loss is no error")
}

func TestAWildValidationRowIsNotTakenForDivergence(t *testing.T) {
	splits := clusters(t, 80, 4, 0.1, 1, 1)
	copy(splits.Validation.Features, []float32{3e38, -3e38, 3e38, -3e38, -3e38, 3e38, -3e38, 3e38})
	copy(splits.Validation.Labels, []int32{0, 0})
	var notes []string
	recipe := train.Recipe{Steps: 30, Optimizer: train.Adam, Rate: 0.5}
	result := fit(t, splits, recipe, train.Options{Note: func(note string) { notes = append(notes, note) }})
	assert.GreaterOrEqual(t, result.Validation.Correct, result.Validation.Rows-2)
	assert.Equal(t, []string{"the validation loss is not finite: one of those rows holds a value far beyond any in training"}, notes)

	recipe.Patience = new(20)
	_, err := train.Fit(t.Context(), splits, recipe, train.Options{Device: openBackEnd(t)})
	assert.ErrorContains(t, err, "cannot stop early")
}

func TestBalancedWeightsFindTheRareClass(t *testing.T) {
	splits := clusters(t, 12_000, 2, 1, 19, 1)
	recall := func(balanced bool) float64 {
		return fit(t, splits, train.Recipe{Steps: 100, Balanced: balanced}, train.Options{}).Validation.PerClass()[1].Recall()
	}
	assert.Less(t, recall(false), 0.5)
	assert.Greater(t, recall(true), 0.7)
}

func TestInitStartsFromAModel(t *testing.T) {
	splits := fewDigits(t)
	recipe := train.Recipe{Layers: layers(t, "conv:2x3:valid,pool:4,tanh"), Optimizer: train.SGD, Rate: 0.1, Steps: 2, Batch: 300, InOrder: true, Centre: new(true)}
	whole := fit(t, splits, recipe, train.Options{})
	recipe.Steps = 1
	recipe.Init, recipe.Layers, recipe.Centre = fit(t, splits, recipe, train.Options{}).Model, nil, nil
	assert.Equal(t, bits(t, whole.Model), bits(t, fit(t, splits, recipe, train.Options{}).Model))

	recipe.Layers = layers(t, "dense:3")
	_, err := train.Fit(t.Context(), splits, recipe, train.Options{})
	require.ErrorContains(t, err, "do not fit the layers")
	_, err = train.Fit(t.Context(), clusters(t, 40, 3, 1, 1, 1), train.Recipe{Init: recipe.Init, Centre: new(false)}, train.Options{})
	require.ErrorContains(t, err, `the data has ["0" "1"]`)
}

func TestAModelTooLargeIsRefusedAtOnce(t *testing.T) {
	recipe := train.Recipe{Layers: layers(t, "dense:2000000,dense:1000"), Batch: 100_000}
	_, err := train.Fit(t.Context(), fewDigits(t), recipe, train.Options{Device: openBackEnd(t)})
	assert.ErrorContains(t, err, "the model with its batch")
}
