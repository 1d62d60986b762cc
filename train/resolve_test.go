package train_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kiln/kiln/train"
	"github.com/kiln/kiln/train/data"
	"github.com/kiln/kiln/train/model"
)

func resolve(t *testing.T, splits data.Splits, r train.Recipe) train.Recipe {
	t.Helper()
	resolved, err := r.Resolve(splits)
	require.NoError(t, err)
	again, err := resolved.Resolve(splits)
	require.NoError(t, err)
	assert.Equal(t, resolved, again, "a resolved recipe stays as it is")
	return resolved
}

func essentials(r train.Recipe) []any {
	return []any{r.Layers.String(), r.Steps, r.Batch, r.Optimizer, r.Rate, r.Schedule, *r.WeightDecay, *r.Patience, *r.Shift}
}

func TestPresetsOnANamedSet(t *testing.T) {
	const cnn = "conv:32x5,relu,pool:2,conv:64x5,relu,pool:2,dense:1024,relu,dropout:0.5"
	for _, c := range []struct {
		recipe train.Recipe
		want   []any
	}{
		{train.Recipe{}, []any{"", 10_000, 100, train.SGD, 0.5}},
		{train.Recipe{Preset: "mlp"}, []any{"dense:256,relu,dense:128,relu", 5500, 100, train.Adam, 0.001}},
		{train.Recipe{Preset: "cnn"}, []any{cnn, 20_000, 50, train.Adam, 0.0001}},
		{train.Recipe{Preset: "cnn", Epochs: 0.1, Rate: 0.5}, []any{cnn, 110, 50, train.Adam, 0.5}},
		{train.Recipe{Layers: layers(t, "dense:9"), Batch: 50}, []any{"dense:9", 11_000, 50, train.Adam, 0.001}},
		{train.Recipe{Layers: layers(t, "dense:9"), Optimizer: train.SGD}, []any{"dense:9", 5500, 100, train.SGD, 0.1}},
	} {
		assert.Equal(t, append(c.want, train.Constant, 0.0, 0, 0.0), essentials(resolve(t, digits(t), c.recipe)))
	}
}

func TestWhatIsSetIsObeyedOnOnesOwnData(t *testing.T) {
	table, photos := clusters(t, 200, 5, 1, 1, 1), fewDigits(t)
	photos.Name, photos.Photos = "", true
	for _, splits := range []data.Splits{table, photos} {
		for _, hidden := range []model.Layers{nil, layers(t, "dense:9,relu")} {
			r := resolve(t, splits, train.Recipe{Layers: hidden, Steps: 20, Batch: 37, Optimizer: train.Momentum, Rate: 0.03})
			assert.Equal(t, []any{20, 37, train.Momentum, 0.03, train.Constant, 0.0, 0, 0.0}, essentials(r)[1:])
		}
	}
	assert.Zero(t, *resolve(t, table, train.Recipe{Preset: "mlp", Epochs: 50}).Patience, "a length that was asked for is run")
	assert.Positive(t, *resolve(t, table, train.Recipe{Preset: "mlp"}).Patience)
	assert.Zero(t, *resolve(t, photos, train.Recipe{Optimizer: train.SGD}).WeightDecay, "AdamW's decay would cripple SGD")
	assert.Equal(t, "convnet", resolve(t, photos, train.Recipe{}).Preset)
}

func TestEveryPresetLearnsASmallSetUnaided(t *testing.T) {
	options := train.Options{Device: open(t, "cpu", 0)}
	for _, preset := range []string{"", "logistic", "mlp"} {
		for _, rows := range []int{12, 200} {
			result := fit(t, clusters(t, rows, 6, 0.2, 1, 1, 1), train.Recipe{Preset: preset}, options)
			assert.Equal(t, 1.0, result.Validation.Accuracy(), "%q on %d rows", preset, rows)
		}
	}
}

func TestMistakesInARecipeAreNamed(t *testing.T) {
	unvalidated, table := fewDigits(t), clusters(t, 40, 3, 1, 1, 1)
	unvalidated.Validation = nil
	refuses := func(splits data.Splits, r train.Recipe, want string) {
		_, err := train.Fit(t.Context(), splits, r, train.Options{Device: open(t, "cpu", 1)})
		require.ErrorAs(t, err, new(train.SettingError), want)
		assert.ErrorContains(t, err, want)
	}
	refuses(table, train.Recipe{Preset: "cnn"}, "layer 1 (conv:32x5) needs images of height×width×channels, and its input is a flat row of 3")
	refuses(table, train.Recipe{Shift: new(1.0)}, "need images")
	refuses(table, train.Recipe{Centre: new(true)}, "only pixels")
	refuses(unvalidated, train.Recipe{Patience: new(2)}, "early stopping needs validation rows")
	for want, r := range map[string]train.Recipe{
		`there is no model "resnet": choose from best, cnn,`: {Preset: "resnet"},
		`there is no optimizer "lion"`:                       {Optimizer: "lion"},
		"the steps or the epochs, not both":                  {Steps: 1, Epochs: 1},
		"lr must be above 0":                                 {Rate: -1},
		"beta1 must be at least 0 and below 1":               {Beta1: new(1.0)},
		"beta1 has no effect with the optimizer sgd":         {Beta1: new(0.5)},
		"the limit is 2³²":                                   {Epochs: 1e30},
		"layer 1: dense:0: sizes must be at least 1":         {Layers: model.Layers{model.Dense(0)}},
		"layer 2 (conv:4x5:valid) needs images of at least 5×5×1, and its input is 4×4×1": {Layers: layers(t, "pool:7,conv:4x5:valid")},
	} {
		refuses(unvalidated, r, want)
	}
	for _, name := range []string{"gpu", "cuda:", "cuda:-1", "cuda:x"} {
		_, err := train.Open(name, train.OpenOptions{})
		assert.ErrorAs(t, err, new(train.SettingError), name)
	}
}
