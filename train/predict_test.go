package train_test

import (
	"errors"
	"image"
	"math"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"gorgonia.org/tensor"

	"github.com/kiln/kiln/device"
	"github.com/kiln/kiln/train"
	"github.com/kiln/kiln/train/data"
	"github.com/kiln/kiln/train/graph"
	"github.com/kiln/kiln/train/model"
)

func predictor(t *testing.T, m *model.Model, options train.Options) *train.Predictor {
	t.Helper()
	p, err := train.NewPredictor(m, options)
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, p.Close()) })
	return p
}

func rawPixels(d *data.Dataset) (rows []float32) {
	for _, v := range d.Pixels {
		rows = append(rows, float32(v))
	}
	return rows
}

func weights(values []float32, shape ...int) *tensor.Dense {
	return tensor.New(tensor.WithShape(shape...), tensor.WithBacking(values))
}

// A 1×2 image of two channels, by hand: the file's weights are PyTorch's, and the pixels channel last.
func TestWeightsHavePyTorchsLayout(t *testing.T) {
	m := &model.Model{
		Encoding: data.Encoding{Shape: []int{1, 2, 2}}, Classes: []string{"a", "b"}, Sigmoid: true, Layers: layers(t, "conv:2x2"),
		Weights: map[string]*tensor.Dense{
			// Filter 0 is this pixel's channel 1. Filter 1 is the next pixel's channel 0.
			"conv1.weight": weights([]float32{0, 0, 0, 0, 1, 0, 0, 0, 0, 1, 0, 0, 0, 0, 0, 0}, 2, 2, 2, 2),
			"conv1.bias":   weights([]float32{0, 0.5}, 2),
			"fc1.weight":   weights([]float32{1, 0.1, 0.01, 0.001}, 1, 4),
			"fc1.bias":     weights([]float32{-2}, 1),
		},
	}
	got := make([]float32, 2)
	require.NoError(t, predictor(t, m, train.Options{Device: openBackEnd(t)}).Predict(got, []float32{1, 2, 3, 4}))
	b := 1 / (1 + math.Exp(-(1*2 + 0.1*4 + 0.01*3.5 + 0.001*0.5 - 2)))
	assert.InDeltaSlice(t, []float64{1 - b, b}, got, 1e-6)
}

func TestEveryWayToPredictAgreesWithEvaluation(t *testing.T) {
	splits := fewDigits(t)
	recipe := train.Recipe{Layers: layers(t, "conv:3x3,relu,pool:4,dropout:0.5"), Steps: 10, Batch: 10, Rate: 0.02, Centre: new(true)}
	result := fit(t, splits, recipe, train.Options{})
	p, test, rows := predictor(t, result.Model, train.Options{Device: openBackEnd(t)}), splits.Test, rawPixels(splits.Test)

	all := make([]float32, test.Len()*10)
	require.NoError(t, p.Predict(all, rows))
	fromTensor, err := p.PredictTensor(tensor.New(tensor.WithShape(test.Len(), 28, 28), tensor.WithBacking(test.Pixels)))
	require.NoError(t, err)
	assert.Equal(t, all, fromTensor.Data())

	var group sync.WaitGroup
	loss := 0.0
	for i, label := range test.Labels {
		own := all[10*i:][:10]
		loss -= math.Log(float64(own[label])) / float64(test.Len())
		group.Go(func() {
			answer, err := p.Classify(rows[784*i:][:784])
			assert.Equal(t, p.Classes()[slices.Index(own, slices.Max(own))], answer.Class)
			assert.InDelta(t, slices.Max(own), answer.Probability, 1e-5)
			fromImage, imageErr := p.ClassifyImage(&image.Gray{Pix: test.Pixels[784*i:][:784], Stride: 28, Rect: image.Rect(0, 0, 28, 28)})
			assert.Equal(t, answer, fromImage)
			assert.NoError(t, errors.Join(err, imageErr))
		})
	}
	group.Wait()
	assert.InDelta(t, result.Test.Loss, loss, 1e-5)

	again, err := train.Evaluate(t.Context(), result.Model, test, train.Options{Device: openBackEnd(t)})
	require.NoError(t, err)
	assert.Equal(t, result.Test, again)
	assert.True(t, slices.IsSortedFunc(again.Mistakes, func(a, b model.Mistake) int { return int(math.Copysign(1, float64(b.Probability-a.Probability))) }))
	assert.Len(t, again.Mistakes, min(again.Rows-again.Correct, 24))
}

func TestSigmoidScoresAreNormalisedEvenWhereAllAreTiny(t *testing.T) {
	m := &model.Model{
		Encoding: data.Encoding{Shape: []int{1}}, Classes: []string{"a", "b", "c"}, Sigmoid: true,
		Weights: map[string]*tensor.Dense{"fc1.weight": weights([]float32{1, 1, 1}, 3, 1), "fc1.bias": weights([]float32{0, 0, 1}, 3)},
	}
	got := make([]float32, 6)
	require.NoError(t, predictor(t, m, train.Options{Device: openBackEnd(t)}).Predict(got, []float32{0, -500}))
	s, e := 1/(1+math.Exp(-1)), math.E
	assert.InDeltaSlice(t, []float64{0.5 / (1 + s), 0.5 / (1 + s), s / (1 + s), 1 / (2 + e), 1 / (2 + e), e / (2 + e)}, got, 1e-6)
	answer, err := predictor(t, m, train.Options{Device: openBackEnd(t)}).Classify([]float32{500})
	require.NoError(t, err)
	assert.Equal(t, "c", answer.Class, "or where all round to 1")
}

func TestTheLargestIsTheFirstNaN(t *testing.T) {
	for _, dev := range []device.Device{openBackEnd(t), open(t, "reference", 0)} {
		for _, at := range [][2]int{{0, 3}, {1, 3}, {2, 3}, {77, 100}, {4000, 20_000}} {
			values := tensor.Range(tensor.Float32, 0, at[1]).([]float32)
			values[at[0]], values[at[1]-1] = float32(math.NaN()), float32(math.NaN())
			x, session := graph.Vector(values...), graph.NewSession(dev)
			got, err := session.Run(nil, graph.ArgMax(x, 0), graph.Max(x), graph.Sum(graph.Maximum(x, graph.Scalar(0))), graph.Sum(graph.Maximum(graph.Scalar(0), x)))
			session.Close()
			require.NoError(t, err)
			assert.Equal(t, at[0], got[0].Data())
			for _, largest := range got[1:] {
				assert.True(t, math.IsNaN(float64(largest.Data().(float32))), "%s, %v", dev.Info().ID, at)
			}
		}
	}
}

func TestEvaluationCountsEachRowOnceAndUnseenClassesAsWrong(t *testing.T) {
	splits := clusters(t, 1400, 4, 0.1, 1, 1)
	m := fit(t, splits, train.Recipe{Steps: 20}, train.Options{}).Model
	rows := *splits.Train.Slice(0, 1031) // a prime, so that the last chunk is short
	rows.Labels = slices.Clone(rows.Labels)
	rows.Labels[0], rows.Labels[1030] = data.Unseen, 1-rows.Labels[1030]
	e, err := train.Evaluate(t.Context(), m, &rows, train.Options{Device: openBackEnd(t)})
	require.NoError(t, err)
	assert.Equal(t, []int{1031, 1029, 1}, []int{e.Rows, e.Correct, e.Unseen})

	_, err = train.Evaluate(t.Context(), m, digits(t).Test, train.Options{})
	assert.EqualError(t, err, "the rows are 28×28×1, and the model takes 4")
}

func TestPredictingOneRowAllocatesNothing(t *testing.T) {
	splits := fewDigits(t)
	row, probabilities := rawPixels(splits.Test.Slice(0, 1)), make([]float32, 10)
	for _, preset := range []string{"softmax", "mlp", "cnn"} {
		m := fit(t, splits, train.Recipe{Preset: preset, Steps: 1, Batch: 2}, train.Options{Device: open(t, "cpu", 0)}).Model
		p := predictor(t, m, train.Options{})
		assert.Zero(t, testing.AllocsPerRun(20, func() {
			_, err := p.Classify(row)
			if err != nil || p.Predict(probabilities, row) != nil {
				t.Fail()
			}
		}), preset)
	}
}

func TestBadRowsAreErrors(t *testing.T) {
	m := fit(t, clusters(t, 40, 3, 1, 1, 1), train.Recipe{Steps: 5}, train.Options{}).Model
	p := predictor(t, m, train.Options{})
	_, err := p.Classify([]float32{1, 2})
	require.Error(t, err)
	assert.Regexp(t, "2.*3|3.*2", err.Error())
	require.ErrorContains(t, p.Predict(make([]float32, 3), make([]float32, 6)), "there is room for 3")
	require.ErrorContains(t, p.Predict(make([]float32, 4), []float32{1, 2, 3, 4, float32(math.Inf(1)), 6}), "row 2")
	_, err = p.PredictTensor(tensor.Ones(tensor.Float32, 3, 2))
	require.EqualError(t, err, "the tensor is 3×2, and the model takes rows of 3")
}

func TestATablesModelNamesTheCellsThatItTakes(t *testing.T) {
	columns := []data.Column{{Name: "id", Role: data.ID}, {Name: "age", Role: data.Number}, {Name: "place", Role: data.List, Length: 2}}
	p := predictor(t, &model.Model{
		Encoding: data.Encoding{Shape: []int{3}, Columns: columns}, Classes: []string{"a", "b"},
		Weights: map[string]*tensor.Dense{"fc1.weight": weights([]float32{1, 0, 0, 0, 0, 1}, 2, 3), "fc1.bias": weights([]float32{0, 0}, 2)},
	}, train.Options{})
	assert.Equal(t, []string{"age", "place", "place"}, p.Columns())
	answer, err := p.ClassifyCells([]string{"1", "9", "2"})
	require.NoError(t, err)
	assert.Equal(t, "b", answer.Class)
}

func TestManyRowsOfATableAreEncodedAsOneIs(t *testing.T) {
	e := data.Encoding{
		Shape: []int{5}, Mean: []float64{1e6, 0, -3, 0, 0}, Deviation: []float64{0.3, 1, 7, 1, 1},
		Columns: []data.Column{
			{Name: "a", Role: data.Number, Marked: true}, {Name: "b", Role: data.Number}, {Name: "c", Role: data.Category, Categories: []string{"x", "y"}},
		},
	}
	p := predictor(t, &model.Model{Encoding: e, Classes: []string{"a", "b"}, Sigmoid: true, Weights: map[string]*tensor.Dense{
		"fc1.weight": weights([]float32{1, -2, 0.5, 0.3, -0.7}, 1, 5), "fc1.bias": weights([]float32{0}, 1),
	}}, train.Options{})
	gap := float32(math.NaN())
	rows := []float32{1e6 + 0.25, 0, 4, 1, 0, gap, 0, -9, 0, 1, 1e6 - 0.5, 0, gap, 0, 0}
	encoded, got, want := make([]float32, len(rows)), make([]float32, 6), make([]float32, 6)
	for at := 0; at < len(rows); at += 5 {
		require.NoError(t, e.Encode(encoded[at:][:5], rows[at:][:5]))
	}
	require.NoError(t, errors.Join(p.Predict(got, rows), p.PredictEncoded(want, encoded)))
	assert.InDeltaSlice(t, want, got, 1e-7)
	rows[14] = gap
	assert.EqualError(t, p.Predict(got, rows), `row 3: column "c" is NaN`)
}

// Many rows of a narrow layer take a product of their own, and pixels are checked a lane at a time.
func TestManyImagesGiveTheSameAnswersAndTheFirstBadPixel(t *testing.T) {
	splits := fewDigits(t)
	m := fit(t, splits, train.Recipe{Layers: layers(t, "dense:9,relu"), Steps: 20, Centre: new(true)}, train.Options{Device: open(t, "cpu", 0)}).Model
	rows := rawPixels(splits.Train.Slice(0, 200))
	got, want := make([]float32, 2000), make([]float32, 2000)
	p := predictor(t, m, train.Options{})
	require.NoError(t, p.Predict(got, rows))
	require.NoError(t, predictor(t, m, train.Options{Device: open(t, "reference", 0)}).Predict(want, rows))
	assert.InDeltaSlice(t, want, got, 1e-5)
	rows[784*150+6] = float32(math.Inf(-1))
	assert.EqualError(t, p.Predict(got, rows), "row 151: value 7 is infinite")
}

func TestManyRowsGiveTheSameAnswersAndTheFirstBadRow(t *testing.T) {
	m := fit(t, clusters(t, 40, 1, 1, 1, 1), train.Recipe{Steps: 5}, train.Options{}).Model
	p, rows := predictor(t, m, train.Options{Device: open(t, "cpu", 3)}), make([]float32, 2777)
	for i := range rows {
		rows[i] = 99 + float32(i)/1000
	}
	all, one := make([]float32, 2*len(rows)), make([]float32, 2)
	require.NoError(t, p.Predict(all, rows))
	for i := range rows {
		require.NoError(t, p.Predict(one, rows[i:i+1]))
		require.InDeltaSlice(t, one, all[2*i:][:2], 1e-6)
	}
	rows[1500], rows[2776] = float32(math.Inf(1)), float32(math.Inf(1))
	assert.ErrorContains(t, p.Predict(all, rows), "row 1501")
}

func TestClosingWaitsForCallsUnderWay(t *testing.T) {
	m := fit(t, clusters(t, 40, 3, 1, 1, 1), train.Recipe{Steps: 5}, train.Options{}).Model
	p := predictor(t, m, train.Options{})
	var started, stopped sync.WaitGroup
	for range 4 {
		started.Add(1)
		stopped.Go(func() {
			_, err := p.Classify([]float32{1, 2, 3})
			for started.Done(); err == nil; {
				_, err = p.Classify([]float32{1, 2, 3})
			}
			assert.EqualError(t, err, "the predictor is closed")
		})
	}
	started.Wait()
	require.NoError(t, p.Close())
	stopped.Wait()
}

// The linker does not reliably drop an embedded file or a reader's tables.
func TestAProgramThatOnlyPredictsCarriesNoDataReadersOrCgo(t *testing.T) {
	out, err := exec.Command("go", "list", "-deps", "-f", "{{.ImportPath}} {{len .CgoFiles}}", ".", "./model").Output()
	require.NoError(t, err)
	require.Contains(t, string(out), "kiln/device/cpu 0")
	for line := range strings.Lines(string(out)) {
		assert.NotRegexp(t, `kiln/mnist|kiln/train/read|parquet|npyio|net/http`, line)
		if strings.Contains(line, ".") { // not of the standard library
			assert.Regexp(t, " 0\n", line)
		}
	}
}
