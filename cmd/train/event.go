package main

import (
	"encoding/json"

	"github.com/kiln/kiln/train"
	"github.com/kiln/kiln/train/data"
	"github.com/kiln/kiln/train/model"
)

// event is a JSON object whose keys keep their order: a key, its value, the next key, and so on.
type event []any

// MarshalJSON writes null for a number that JSON cannot hold.
func (e event) MarshalJSON() ([]byte, error) { //nolint:unparam // json.Marshaler
	out := []byte{'{'}
	for i, item := range e {
		text, err := json.Marshal(item)
		if err != nil {
			text = []byte("null")
		}
		if i > 0 {
			out = append(out, ",:"[i%2])
		}
		out = append(out, text...)
	}
	return append(out, '}'), nil
}

func (e event) line() []byte {
	text, _ := e.MarshalJSON()
	return append(text, '\n')
}

func pointEvent(p model.Point) event {
	e := event{"event", "eval", "step", p.Step, "train_loss", p.TrainLoss}
	if p.On != "" {
		e = append(e, p.On+"_loss", p.Loss, p.On+"_accuracy", p.Accuracy)
	}
	return e
}

func doneEvent(r *train.Result, splits data.Splits, path string) event {
	e := event{"event", "done", "device", r.Device.ID, "steps", r.History.Steps, "train_seconds", r.History.Seconds}
	if r.Test != nil {
		e = append(e, "test_accuracy", r.Test.Accuracy(), "test_loss", r.Test.Loss, "test_rows", r.Test.Rows)
	}
	if r.Validation != nil {
		e = append(e, "validation_accuracy", r.Validation.Accuracy(), "validation_loss", r.Validation.Loss)
	}
	if r.History.Kept != r.History.Steps {
		e = append(e, "best_step", r.History.Kept)
	}
	if r.History.RefitRows > 0 {
		e = append(e, "refit_rows", r.History.RefitRows)
	}
	return append(e, "train_rows", splits.Train.Len(), "validation_rows", splits.Validation.Len(), "model", path)
}
