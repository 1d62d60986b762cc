package train_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kiln/kiln/train"
	"github.com/kiln/kiln/train/model"
)

// The files in testdata/v1 stand for what users have stored. They are never written again.

func TestModelsOfFormat1StillGiveTheirAnswers(t *testing.T) {
	net, err := model.Load("testdata/v1/digits.safetensors")
	require.NoError(t, err)
	assert.Equal(t, "mnist", net.Dataset)
	assert.True(t, net.Encoding.FitDigits)
	e, err := train.Evaluate(t.Context(), net, fewDigits(t).Test, train.Options{Device: openBackEnd(t)})
	require.NoError(t, err)
	assert.InDelta(t, 0.241804, e.Loss, 1e-6)

	table, err := train.LoadPredictor("testdata/v1/table.safetensors")
	require.NoError(t, err)
	defer table.Close()
	for want, cells := range map[train.Answer][]string{
		{Class: "yes", Probability: 0.655318}: {"41", "pro"},
		{Class: "no", Probability: 0.534668}:  {"", "basic"},
	} {
		answer, err := table.ClassifyCells(cells)
		require.NoError(t, err)
		assert.Equal(t, want.Class, answer.Class)
		assert.InDelta(t, want.Probability, answer.Probability, 1e-6)
	}
}

func TestACheckpointOfFormat1StillResumes(t *testing.T) {
	from, err := train.LoadCheckpoint("testdata/v1/checkpoint.safetensors")
	require.NoError(t, err)
	result, err := train.Resume(t.Context(), from, fewDigits(t), train.Options{Device: openBackEnd(t), EvalEvery: 4})
	require.NoError(t, err)
	assert.InDelta(t, 1.929797, result.Test.Loss, 1e-5, "as the unbroken run gave")
	require.Len(t, result.History.Points, 3)
	assert.InDelta(t, 1.974545, result.History.Points[2].TrainLoss, 1e-5)
}
