package train

import (
	"context"
	"fmt"
	"slices"

	"github.com/kiln/kiln/train/data"
)

// A refit is for sets so small that a tenth of the rows is missed, and a second run costs little.
const (
	refitRows  = 5000
	refitBytes = 32 << 20
)

// refits reports whether a recipe that allows a refit gets one. It must not need the validation rows to train.
func (r Recipe) refits(splits data.Splits) bool {
	return r.Refit && splits.DefaultValidation && splits.Validation != nil && r.linear() && *r.Patience == 0 &&
		splits.Train.Len() <= refitRows && splits.Train.Size() <= refitBytes
}

// refit replaces a result's model and test figures by those of a run on the validation rows too, if its
// recipe asks for that. If that run fails or is interrupted, the result stays as it is.
func (result *Result) refit(ctx context.Context, splits data.Splits, options Options) error {
	recipe := result.Recipe
	if !recipe.Refit {
		return nil
	}
	all, more := *splits.Train, splits.Validation
	all.Pixels, all.Features = slices.Concat(all.Pixels, more.Pixels), slices.Concat(all.Features, more.Features)
	all.Labels = slices.Concat(all.Labels, more.Labels)
	splits.Train, splits.Validation = &all, nil

	recipe.Init = nil // which in a resumed run is the checkpoint
	options = Options{Device: options.Device, Unfused: options.Unfused, EvalEvery: FinalOnly}
	second, err := Fit(ctx, splits, recipe, options)
	if err != nil {
		return fmt.Errorf("keeping the first model, since training again with the validation rows did not finish: %w", err)
	}
	result.Model, result.Test = second.Model, second.Test
	result.History.RefitRows, result.History.Seconds = all.Len(), result.History.Seconds+second.History.Seconds
	return nil
}
