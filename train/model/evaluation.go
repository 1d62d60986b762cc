package model

import (
	"cmp"
	"maps"
	"slices"
)

// Evaluation is how a model did on labelled rows.
type Evaluation struct {
	Classes       []string
	Rows, Correct int
	Unseen        int     // rows of classes that the model lacks; they count as wrong
	Loss          float64 // the mean cross-entropy of the other rows, without smoothing or class weights

	// Confusion counts the rows of each outcome that occurred.
	Confusion map[Outcome]int
	// Mistakes are the wrong answers that the model was surest of, the surest first.
	Mistakes []Mistake
}

// Outcome is a row's class and the model's answer, as indices into Classes. Actual may be [data.Unseen].
type Outcome struct{ Actual, Predicted int }

// Mistake is a row that a model got wrong.
type Mistake struct {
	Outcome
	Row         int     // counting from 0
	Probability float32 // that the model gave its answer
}

// ClassScore is how a model did on one class.
type ClassScore struct {
	Class                    string
	Rows, Predicted, Correct int
}

// Precision is the share of the answers of this class that were right, or 0 if there were none.
func (c ClassScore) Precision() float64 { return share(c.Correct, c.Predicted) }

// Recall is the share of this class's rows that were found, or 0 if there were none.
func (c ClassScore) Recall() float64 { return share(c.Correct, c.Rows) }

// F1 is the harmonic mean of precision and recall.
func (c ClassScore) F1() float64 { return share(2*c.Correct, c.Rows+c.Predicted) }

func share(part, whole int) float64 { return float64(part) / float64(max(whole, 1)) }

// Accuracy is the share of rows classified correctly.
func (e *Evaluation) Accuracy() float64 { return share(e.Correct, e.Rows) }

// PerClass scores each of the model's classes.
func (e *Evaluation) PerClass() []ClassScore {
	scores := make([]ClassScore, len(e.Classes))
	for i, class := range e.Classes {
		scores[i] = ClassScore{Class: class, Correct: e.Confusion[Outcome{i, i}]}
	}
	for outcome, count := range e.Confusion {
		scores[outcome.Predicted].Predicted += count
		if outcome.Actual >= 0 {
			scores[outcome.Actual].Rows += count
		}
	}
	return scores
}

// Baseline is the accuracy of always answering with the class that has the most of these rows.
func (e *Evaluation) Baseline() (accuracy float64, class string) {
	var most ClassScore
	for _, c := range e.PerClass() {
		if c.Rows > most.Rows {
			most = c
		}
	}
	return share(most.Rows, e.Rows), most.Class
}

// BalancedAccuracy is the mean recall of the classes that have rows.
func (e *Evaluation) BalancedAccuracy() float64 {
	return e.mean(func(c ClassScore) (float64, bool) { return c.Recall(), c.Rows > 0 })
}

// MacroF1 is the mean F1 of the classes that have rows or were given as an answer.
func (e *Evaluation) MacroF1() float64 {
	return e.mean(func(c ClassScore) (float64, bool) { return c.F1(), c.Rows+c.Predicted > 0 })
}

// mean averages a score over the classes that it counts for. The unseen rows make one more class.
func (e *Evaluation) mean(score func(ClassScore) (value float64, counts bool)) float64 {
	sum, classes := 0.0, 0
	for _, c := range append(e.PerClass(), ClassScore{Rows: e.Unseen}) {
		if value, counts := score(c); counts {
			sum, classes = sum+value, classes+1
		}
	}
	return sum / float64(max(classes, 1))
}

// Confusions lists the wrong outcomes, the commonest first.
func (e *Evaluation) Confusions() []Outcome {
	wrong := slices.DeleteFunc(slices.Collect(maps.Keys(e.Confusion)), func(o Outcome) bool { return o.Actual == o.Predicted })
	slices.SortFunc(wrong, func(a, b Outcome) int {
		return cmp.Or(e.Confusion[b]-e.Confusion[a], a.Actual-b.Actual, a.Predicted-b.Predicted)
	})
	return wrong
}

// Name gives the name of one of an [Outcome]'s classes.
func (e *Evaluation) Name(class int) string {
	if class < 0 {
		return "(unseen)"
	}
	return e.Classes[class]
}
