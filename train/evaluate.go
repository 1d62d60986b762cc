package train

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"

	"github.com/kiln/kiln/train/data"
	"github.com/kiln/kiln/train/model"
)

// maxMistakes is the number of mistakes that an evaluation keeps.
const maxMistakes = 24

// Evaluate scores a model on labelled rows that have its encoding and classes. Of the options it heeds
// Device, which here is the CPU unless set, and Unfused.
func Evaluate(ctx context.Context, m *model.Model, rows *data.Dataset, options Options) (*model.Evaluation, error) {
	stages, err := trained(m)
	if err != nil {
		return nil, err
	}
	if err := checkData(rows, m); err != nil {
		return nil, err
	}
	j, err := newJob(options, "cpu", 8*int64(stages.Count()), rows)
	if err != nil {
		return nil, err
	}
	defer j.close()
	n, err := frozenNet(m)
	if err != nil {
		return nil, err
	}
	return j.evaluate(ctx, m, n, rows)
}

// trained gives the stages of a model that has its weights.
func trained(m *model.Model) (model.Stages, error) {
	if m == nil || m.Weights == nil {
		return nil, errors.New("the model is nil or has no weights")
	}
	return m.Stages()
}

// checkData makes sure that a model can read a data set, which may have been put together by hand.
func checkData(d *data.Dataset, m *model.Model) error {
	if d.Len() == 0 {
		return errors.New("there are no rows")
	}
	theirs, ours := d.Encoding, m.Encoding
	theirs.Centre, ours.Centre = nil, nil
	switch {
	case !slices.Equal(theirs.Shape, ours.Shape):
		return fmt.Errorf("the rows are %v, and the model takes %v", model.Dims(theirs.Shape), model.Dims(ours.Shape))
	case !reflect.DeepEqual(theirs, ours) && (!theirs.Pixels || !ours.Pixels):
		return errors.New("the rows were encoded otherwise than the model's training rows: read them with its encoding")
	case !slices.Equal(d.Classes, m.Classes):
		return fmt.Errorf("the rows have the classes %.20q, and the model has %.20q", brief(d.Classes), brief(m.Classes))
	}
	return d.Validate()
}

// evaluate scores one model in detail.
func (j *job) evaluate(ctx context.Context, m *model.Model, n *net, rows *data.Dataset) (*model.Evaluation, error) {
	s, err := j.newScorer(n, &m.Encoding, rows, true)
	if err != nil {
		return nil, err
	}
	defer s.close()
	e := &model.Evaluation{Classes: m.Classes, Rows: rows.Len(), Unseen: rows.Len() - s.known, Confusion: map[model.Outcome]int{}}
	probabilities := make([]float32, s.chunk*len(m.Classes))
	for first := 0; first < rows.Len(); first += s.chunk {
		if ctx.Err() != nil {
			return nil, context.Cause(ctx)
		}
		if err := s.next(probabilities); err != nil {
			return nil, err
		}
		for i, label := range rows.Labels[first:min(first+s.chunk, rows.Len())] {
			answer, probability := likeliest(probabilities[i*len(m.Classes):][:len(m.Classes)])
			record(e, model.Mistake{Outcome: model.Outcome{Actual: int(label), Predicted: answer}, Row: first + i, Probability: probability})
		}
	}
	scores, err := s.read()
	if err != nil {
		return nil, err
	}
	e.Loss = scores[0].loss
	return e, nil
}

// likeliest is the first class with the highest probability.
func likeliest(probabilities []float32) (class int, probability float32) {
	probability = probabilities[0]
	for i, p := range probabilities {
		if p > probability {
			class, probability = i, p
		}
	}
	return class, probability
}

// record counts one row's answer.
func record(e *model.Evaluation, row model.Mistake) {
	e.Confusion[row.Outcome]++
	if row.Actual == row.Predicted {
		e.Correct++
		return
	}
	if at := slices.IndexFunc(e.Mistakes, func(m model.Mistake) bool { return m.Probability < row.Probability }); at >= 0 {
		e.Mistakes = slices.Insert(e.Mistakes, at, row)
	} else {
		e.Mistakes = append(e.Mistakes, row)
	}
	e.Mistakes = e.Mistakes[:min(len(e.Mistakes), maxMistakes)]
}
