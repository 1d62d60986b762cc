package train

import (
	"cmp"
	"math"
	"strconv"

	"github.com/kiln/kiln/train/data"
)

// Resolve returns the recipe that [Fit] would follow on some data, with every setting filled in and
// its length in Steps. Each setting comes from the first of these that has it:
//
//  1. the recipe itself;
//  2. a Kiln model in Init;
//  3. for a user's own data, what suits that data;
//  4. the preset;
//  5. what is usual for the optimizer.
func (r Recipe) Resolve(splits data.Splits) (Recipe, error) {
	if err := cmp.Or(r.Validate(), checkSplits(splits)); err != nil {
		return r, err
	}
	train := splits.Train
	r = r.withModel(splits)
	preset := r.preset(&train.Encoding)
	r = r.or(Recipe{Layers: preset.Layers})
	if splits.Name == "" {
		r = r.suited(preset, splits)
	}
	r = r.or(preset)
	if r.Rate == 0 {
		r.Rate = r.usualRate(train)
	}
	r = r.or(r.Optimizer.defaults())
	if r.Epochs != 0 {
		steps := math.Ceil(r.Epochs*float64(train.Len())/float64(r.Batch) - 1e-9)
		if steps > maxSteps {
			return r, settingErrorf("%v epochs are %.3g steps, and the limit is 2³²", r.Epochs, steps)
		}
		r.Steps, r.Epochs = max(int(steps), 1), 0
	}
	r.Refit = r.refits(splits)
	return r, r.checkAgainst(splits)
}

// withModel settles which preset applies, and takes from a Kiln model in Init what it decides.
func (r Recipe) withModel(splits data.Splits) Recipe {
	if from := r.Init; from != nil && from.Classes != nil {
		preset, loss := "softmax", Softmax
		if from.Sigmoid {
			preset, loss = "logistic", Sigmoid
		}
		r = r.or(Recipe{Loss: loss, Centre: new(from.Encoding.Centre != nil)})
		if r.Preset == "" && r.Layers == nil {
			if len(from.Layers) == 0 {
				r.Preset = preset
			} else {
				r.Layers = from.Layers
			}
		}
	}
	switch {
	case r.Preset != "":
	case r.Layers != nil:
		r.Preset = "mlp"
	case splits.Photos:
		r.Preset = "convnet"
		if r.Rate != 0 { // the caller did not name this preset, and is steering by hand
			r = r.or(Recipe{Optimizer: Adam, Centre: new(splits.Train.Encoding.Pixels)}).or(r.Optimizer.defaults())
		}
	default:
		r.Preset = "softmax"
	}
	return r
}

// preset is the recipe's preset, without what does not apply to its data, optimizer or schedule.
func (r Recipe) preset(encoding *data.Encoding) Recipe {
	preset := presets[r.Preset]
	if preset.Layers == nil {
		preset.Layers = smallConvNet(encoding.Shape)
	}
	if !encoding.Pixels {
		preset.Centre = nil
	}
	if !encoding.Image() {
		preset.Shift, preset.Rotate, preset.Zoom = nil, nil, nil
	}
	if r.Optimizer != "" && r.Optimizer != preset.Optimizer {
		preset.Rate, preset.Beta1, preset.Beta2, preset.WeightDecay = 0, nil, nil, nil
	}
	if r.Schedule != "" && r.Schedule != preset.Schedule {
		preset.Warmup = nil
	}
	return preset
}

// suited chooses for a user's own data what the presets chose for MNIST.
func (r Recipe) suited(preset Recipe, splits data.Splits) Recipe {
	ownLength, rows := r.Steps != 0 || r.Epochs != 0, float64(splits.Train.Len())
	r = r.or(Recipe{Batch: suitedBatch(preset, rows)})
	r = r.or(Recipe{Steps: r.suitedSteps(preset, rows)})
	switch {
	case r.Rate != 0: // the caller is steering
		return r
	case r.linear():
		// The loss is convex, so aim at its minimum.
		r = r.or(Recipe{Optimizer: Adam, Schedule: Cosine})
		if r.Optimizer != AdamW {
			r = r.or(Recipe{WeightDecay: new(r.suitedDecay(preset, splits.Train))})
		}
		return r.or(Recipe{Rate: r.usualRate(splits.Train)})
	case preset.Schedule != "": // such a preset has its own guards against overfitting, and gains most at its end
		return r
	case !ownLength && splits.Validation != nil && !r.Balanced: // the validation loss is not the balanced one
		r = r.or(Recipe{Patience: new(max(5, r.Steps*r.Batch/splits.Train.Len()/4))})
	}
	return r.or(Recipe{Schedule: Cosine})
}

// suitedDecay stands for the usual penalty of a linear model, ½‖w‖² on the summed loss. It is a little less,
// since it holds the biases back too.
func (r Recipe) suitedDecay(preset Recipe, train *data.Dataset) float64 {
	decay := 0.7 / float64(train.Len())
	if len(train.Classes) == 2 && cmp.Or(r.Loss, preset.Loss) != Sigmoid { // w is shared between two outputs, which halves its penalty
		decay *= 2
	}
	return rounded(decay)
}

// suitedBatch is smaller than the preset's for a very small set, and larger for a very large one.
func suitedBatch(preset Recipe, rows float64) int {
	if rows > 4*presetRows {
		return max(preset.Batch, int(min(math.Exp2(math.Round(math.Log2(rows/2000))), 512)))
	}
	return min(preset.Batch, int(max(math.Ceil(rows/4), 8)))
}

// suitedSteps makes the preset's number of passes, but more over a small set and fewer over a large one.
func (r Recipe) suitedSteps(preset Recipe, rows float64) int {
	epochs := cmp.Or(preset.Epochs, float64(preset.Steps*preset.Batch)/presetRows)
	fewestEpochs, fewestSteps := 3.0, 1000.0
	if r.linear() { // whose steps are cheap, and whose inputs may be strongly correlated
		fewestEpochs, fewestSteps = 8, 3000
	}
	seen := min(epochs*rows, max(2*epochs*presetRows, fewestEpochs*rows))
	return int(math.Round(max(seen/float64(r.Batch), fewestSteps)))
}

// usualRate is a rate that suits the optimizer and, for a linear model, the size of the inputs.
func (r Recipe) usualRate(train *data.Dataset) float64 {
	if !r.linear() {
		return map[Optimizer]float64{SGD: 0.1, Momentum: 0.01, Adam: 0.001, AdamW: 0.001}[r.Optimizer]
	}
	square := 1 + meanSquare(train) // the bias is one more input
	switch r.Optimizer {
	case SGD:
		return rounded(min(1, 20/square))
	case Momentum:
		return rounded(min(0.2, 4/square))
	}
	return rounded(0.2 / math.Sqrt(square))
}

// meanSquare estimates the mean squared length of a row.
func meanSquare(d *data.Dataset) float64 {
	row, samples, sum := make([]float32, d.Encoding.Width()), min(d.Len(), 512), 0.0
	for i := range samples {
		d.Row(row, i*d.Len()/samples)
		for _, x := range row {
			sum += float64(x) * float64(x)
		}
	}
	return sum / float64(samples)
}

// rounded keeps two digits, so that a chosen setting can be read and typed again.
func rounded(x float64) float64 {
	x, _ = strconv.ParseFloat(strconv.FormatFloat(x, 'e', 1, 64), 64)
	return x
}

// checkAgainst finds what a resolved recipe asks for that it, or the data, cannot give.
func (r Recipe) checkAgainst(splits data.Splits) error {
	usual := r.Optimizer.defaults()
	for _, n := range numbers {
		value, _ := n.get(&r)
		if unchanged, _ := n.get(&usual); r.idle(n.Name) && value != unchanged {
			return settingErrorf("%s has no effect with the optimizer %s on the schedule %s", n.Name, r.Optimizer, r.Schedule)
		}
	}
	switch encoding := splits.Train.Encoding; {
	case *r.Patience > 0 && splits.Validation == nil:
		return settingErrorf("early stopping needs validation rows, and there are none")
	case r.augments() && !encoding.Image():
		return settingErrorf("shift, rotate and zoom need images, and the data is rows of %d features", encoding.Width())
	case *r.Centre && !encoding.Pixels:
		return settingErrorf("only pixels from 0 to 255 can be centred; other features are scaled as they are read")
	}
	return nil
}
