package train

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"time"

	"github.com/kiln/kiln/device"
	"github.com/kiln/kiln/train/data"
	"github.com/kiln/kiln/train/model"
)

// Options says where a run takes place and who hears of it. The zero value suits most programs.
// Only Device and Unfused can change the model, and they only by rounding.
type Options struct {
	Device  device.Device // from [Open]; nil chooses as "auto" does
	Unfused bool          // launch one kernel for each operation

	// EvalEvery is the number of steps between evaluations, on the validation rows or else the test
	// rows. 0 makes 20 in a run, or fewer in a short one, and [FinalOnly] one, at its end.
	EvalEvery int

	// Checkpoint, if set, is a file that the run saves itself to, for [Resume]: when its context ends,
	// and every CheckpointEvery. If that is 0 it grows from 1 second to 30, and further if saving is slow.
	Checkpoint      string
	CheckpointEvery time.Duration
	// Source is kept in the checkpoint, for the caller to find the data again.
	Source json.RawMessage

	Start    func(Outline)  // called once, before the first step
	Progress func(Progress) // called about ten times a second, and with each evaluation
	Note     func(string)   // hears of what the caller should know but that ends nothing
}

// FinalOnly is the [Options].EvalEvery for no evaluation but the last.
const FinalOnly = -1

// Outline describes a run that is about to start.
type Outline struct {
	Recipe  Recipe // resolved
	Stages  model.Stages
	Device  device.Info
	History model.History // with only its Settings and Device, unless the run is being resumed
}

// Progress is the state of a run. In a sweep, Step and Steps add up all the models' steps.
type Progress struct {
	Step, Steps int
	TrainLoss   float64      // the mean since the last report
	Point       *model.Point // an evaluation that has just finished, or nil
}

// Result is a finished run.
type Result struct {
	Model            *model.Model
	Recipe           Recipe // resolved
	Device           device.Info
	History          model.History
	Validation, Test *model.Evaluation // nil where there are no such rows
}

// DivergedError ends a run whose loss is no longer finite.
type DivergedError struct {
	Step int
	Rate float64
}

func (e DivergedError) Error() string {
	return fmt.Sprintf("the loss stopped being finite at step %d: the learning rate, %v, is likely too high for this data", e.Step, e.Rate)
}

// Fit trains a model. For one program, device and set of arguments, it always gives the same bits.
//
// If the context ends first, Fit saves a checkpoint if asked for one, and returns the context's cause.
// An error that comes after a model is finished, as in a refit, is returned along with that model's result.
func Fit(ctx context.Context, splits data.Splits, recipe Recipe, options Options) (*Result, error) {
	recipe.Refit = recipe.Refit && recipe.Init == nil
	recipe, err := recipe.Resolve(splits)
	if err != nil {
		return nil, err
	}
	return fit(ctx, splits, recipe, options, nil)
}

// fit runs a resolved recipe, from its start or from a checkpoint.
func fit(ctx context.Context, splits data.Splits, recipe Recipe, options Options, from *Checkpoint) (*Result, error) {
	_, stages, err := recipe.blueprint(splits.Train)
	if err := cmp.Or(err, checkWritable(options.Checkpoint)); err != nil {
		return nil, err
	}
	j, err := newJob(options, "auto", workBytes(stages, 1, recipe.Batch), splits.Train, splits.Validation, splits.Test)
	if err != nil {
		return nil, err
	}
	defer j.close()
	t, err := j.newTrainer(splits, []Recipe{recipe}, options)
	if err != nil {
		return nil, err
	}
	defer t.close()
	if from != nil {
		if err := t.restore(from); err != nil {
			return nil, err
		}
	}
	if options.Start != nil {
		options.Start(Outline{Recipe: recipe, Stages: stages, Device: j.info, History: t.history(0)})
	}
	if err := t.run(ctx); err != nil {
		return nil, err
	}
	result, err := t.result(0)
	if err != nil {
		return nil, err
	}
	t.close()
	if err := j.assess(ctx, result, splits); err != nil {
		return result, err
	}
	return result, result.refit(ctx, splits, options)
}

// assess evaluates a finished model in detail. It is past interrupting, since the model would be lost.
func (j *job) assess(ctx context.Context, result *Result, splits data.Splits) error {
	n, err := frozenNet(result.Model)
	if err != nil {
		return err
	}
	defer j.session.Release(n.variables...)
	ctx = context.WithoutCancel(ctx)
	if splits.Validation != nil {
		if result.Validation, err = j.evaluate(ctx, result.Model, n, splits.Validation); err != nil {
			return err
		}
	}
	if splits.Test != nil {
		result.Test, err = j.evaluate(ctx, result.Model, n, splits.Test)
	}
	return err
}
