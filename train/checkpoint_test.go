package train_test

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kiln/kiln/train"
	"github.com/kiln/kiln/train/data"
)

// stopAt gives options that save to a file, and a context that ends once a run has reached a step.
func stopAt(t *testing.T, step int, path string) (context.Context, train.Options) {
	t.Helper()
	ctx, cancel := context.WithCancel(t.Context())
	t.Cleanup(cancel)
	return ctx, train.Options{Device: openBackEnd(t), EvalEvery: 2, Checkpoint: path, Progress: func(p train.Progress) {
		if p.Step >= step {
			cancel()
		}
	}}
}

func interrupted(t *testing.T, splits data.Splits, recipe train.Recipe, step int) *train.Checkpoint {
	t.Helper()
	path := filepath.Join(t.TempDir(), "checkpoint")
	ctx, options := stopAt(t, step, path)
	_, err := train.Fit(ctx, splits, recipe, options)
	require.ErrorIs(t, err, context.Canceled)
	from, err := train.LoadCheckpoint(path)
	require.NoError(t, err)
	return from
}

func TestAResumedRunEndsOnTheSameBits(t *testing.T) {
	noisy := clusters(t, 80, 20, 3, 1, 1)
	for name, c := range map[string]struct {
		splits data.Splits
		recipe train.Recipe
	}{
		"softmax": {fewDigits(t), train.Recipe{Steps: 12}},
		"conv": {fewDigits(t), train.Recipe{
			Layers: layers(t, "conv:3x3,relu,pool:4,dense:9,relu,dropout:0.2"), Steps: 10, Batch: 4,
			Optimizer: train.AdamW, Schedule: train.OneCycle, Centre: new(true), Rotate: new(10.0),
		}},
		"early stopping": {noisy, train.Recipe{
			Layers: layers(t, "dense:32,relu"), Steps: 300, Batch: 20, Optimizer: train.Momentum, Rate: 0.1, Patience: new(5), Balanced: true,
		}},
	} {
		t.Run(name, func(t *testing.T) {
			whole := fit(t, c.splits, c.recipe, train.Options{EvalEvery: 2})
			for _, step := range []int{1, whole.History.Steps - 3} {
				from := interrupted(t, c.splits, c.recipe, step)
				assert.GreaterOrEqual(t, from.Step, step)
				options := train.Options{Device: openBackEnd(t), EvalEvery: 2, Note: func(note string) { t.Error(note) }}
				resumed, err := train.Resume(t.Context(), from, c.splits, options)
				require.NoError(t, err)
				assert.Equal(t, bits(t, whole.Model), bits(t, resumed.Model))
				assert.Equal(t, whole.History.Points, resumed.History.Points)
				assert.Equal(t, whole.Recipe, resumed.Recipe)
			}
		})
	}
}

func TestResumeOnAnotherDeviceSaysSo(t *testing.T) {
	splits, recipe := fewDigits(t), train.Recipe{Steps: 12}
	var notes []string
	options := train.Options{Device: open(t, "reference", 0), Note: func(note string) { notes = append(notes, note) }}
	resumed, err := train.Resume(t.Context(), interrupted(t, splits, recipe, 4), splits, options)
	require.NoError(t, err)
	require.Len(t, notes, 1)
	assert.Contains(t, notes[0], "bits may differ")
	assert.InDelta(t, fit(t, splits, recipe, train.Options{}).Test.Loss, resumed.Test.Loss, 1e-5)
}

func TestResumeRefusesChangedData(t *testing.T) {
	splits := fewDigits(t)
	from := interrupted(t, splits, train.Recipe{Steps: 12}, 4)
	changed := *splits.Train
	changed.Pixels = slices.Clone(changed.Pixels)
	changed.Pixels[12345]++
	splits.Train = &changed
	_, err := train.Resume(t.Context(), from, splits, train.Options{Device: openBackEnd(t)})
	assert.ErrorIs(t, err, train.ErrDataChanged)
}

func TestACheckpointThatCannotBeSavedEndsNothing(t *testing.T) {
	folder := filepath.Join(t.TempDir(), "run")
	_, err := train.Fit(t.Context(), fewDigits(t), train.Recipe{}, train.Options{Checkpoint: filepath.Join(folder, "checkpoint")})
	require.ErrorContains(t, err, "cannot save a checkpoint", "unless that is plain from the start")

	require.NoError(t, os.Mkdir(folder, 0o777))
	var notes []string
	result := fit(t, fewDigits(t), train.Recipe{Steps: 12}, train.Options{
		EvalEvery: 2, Checkpoint: filepath.Join(folder, "checkpoint"), CheckpointEvery: time.Nanosecond,
		Note: func(note string) { notes = append(notes, note) },
		Progress: func(p train.Progress) {
			if p.Step == 6 && p.Point == nil {
				assert.NoError(t, os.Rename(folder, folder+"-moved"))
			}
		},
	})
	assert.Equal(t, 12, result.History.Steps)
	require.Len(t, notes, 1)
	assert.Contains(t, notes[0], "without a new checkpoint")
	last, err := train.LoadCheckpoint(filepath.Join(folder+"-moved", "checkpoint"))
	require.NoError(t, err)
	assert.Contains(t, []int{4, 5}, last.Step)
}
