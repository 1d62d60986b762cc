package train_test

import (
	"context"
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kiln/kiln/train"
	"github.com/kiln/kiln/train/data"
)

func TestARefitLearnsFromAllRowsAndValidatesWithout(t *testing.T) {
	splits, options := clusters(t, 100, 4, 2, 1, 1, 1), train.Options{Device: open(t, "cpu", 1)}
	splits.DefaultValidation = true
	recipe := train.Recipe{Steps: 200, Refit: true}
	plain, refitted := fit(t, splits, train.Recipe{Steps: 200}, options), fit(t, splits, recipe, options)
	assert.Equal(t, plain.Validation, refitted.Validation)
	assert.Zero(t, plain.History.RefitRows)

	all := *splits.Train
	all.Features, all.Labels = slices.Concat(all.Features, splits.Validation.Features), slices.Concat(all.Labels, splits.Validation.Labels)
	assert.Equal(t, all.Len(), refitted.History.RefitRows)
	assert.Equal(t, fit(t, data.Splits{Train: &all}, plain.Recipe, options).Model.Weights, refitted.Model.Weights)
	assert.NotEqual(t, plain.Model.Weights, refitted.Model.Weights)

	ctx, stop := context.WithCancel(t.Context())
	stopping := options
	stopping.Checkpoint, stopping.Progress = filepath.Join(t.TempDir(), "checkpoint"), func(train.Progress) { stop() }
	_, err := train.Fit(ctx, splits, recipe, stopping)
	require.ErrorIs(t, err, context.Canceled)
	checkpoint, err := train.LoadCheckpoint(stopping.Checkpoint)
	require.NoError(t, err)
	resumed, err := train.Resume(t.Context(), checkpoint, splits, options)
	require.NoError(t, err)
	assert.Equal(t, refitted.Model.Weights, resumed.Model.Weights)

	assert.False(t, resolve(t, splits, train.Recipe{Refit: true, Preset: "mlp"}).Refit)
	assert.False(t, resolve(t, splits, train.Recipe{Refit: true, Patience: new(2)}).Refit)
	splits.DefaultValidation = false
	assert.False(t, resolve(t, splits, recipe).Refit, "rows that were asked for stay out of training")
}

func TestAnInterruptedRefitLeavesTheFirstModel(t *testing.T) {
	splits, options := clusters(t, 100, 4, 2, 1, 1, 1), train.Options{Device: open(t, "cpu", 1)}
	splits.DefaultValidation = true
	first := fit(t, splits, train.Recipe{Steps: 200}, options)

	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	options.Progress = func(p train.Progress) {
		if p.Step == p.Steps {
			stop()
		}
	}
	result, err := train.Fit(ctx, splits, train.Recipe{Steps: 200, Refit: true}, options)
	require.ErrorIs(t, err, context.Canceled)
	assert.Equal(t, first.Model.Weights, result.Model.Weights)
	assert.Zero(t, result.History.RefitRows)
}
