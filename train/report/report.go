// Package report writes a run up as one HTML page, which needs no network and runs no script.
package report

import (
	"cmp"
	_ "embed"
	"errors"
	"fmt"
	"html/template"
	"io"
	"slices"

	"github.com/kiln/kiln/train/data"
	"github.com/kiln/kiln/train/internal/atomicfile"
	"github.com/kiln/kiln/train/model"
)

// Run is what a report shows. Only Model is required.
type Run struct {
	Title   string
	Model   *model.Model
	History model.History

	Evaluation *model.Evaluation
	On         string        // names the rows evaluated, such as "test"
	Rows       *data.Dataset // those rows, for pictures of the mistakes

	Trials []model.Trial // of a sweep, of which Model is the best
}

// A page stays readable and small by showing at most this many of each thing.
const (
	maxMatrix  = 30  // classes in a confusion matrix
	maxListed  = 100 // rows of a table
	maxWeights = 50  // classes whose weights are drawn
)

//go:embed report.html
var source string

// Save writes a report's file, whole or not at all.
func Save(path string, run Run) error {
	return atomicfile.Save(path, func(w io.Writer) error { return Write(w, run) })
}

// Write writes a report.
func Write(w io.Writer, run Run) error {
	if run.Model == nil {
		return errors.New("a report needs a model")
	}
	stages, err := run.Model.Stages()
	if err != nil {
		return err
	}
	p := page{Run: run, Stages: stages, Curves: curves(run.History), Sweeps: sweepCharts(run.Trials)}
	if p.Weights, err = weightPictures(run.Model, stages); err != nil {
		return err
	}
	layout, err := template.New("report").Funcs(template.FuncMap{
		"percent": func(x float64) string { return fmt.Sprintf("%.2f%%", 100*x) },
		"number":  number,
		"alone":   func(s model.Stage) model.Stages { return model.Stages{s} },
		"next":    func(i int) int { return i + 1 },
	}).Parse(source)
	if err != nil {
		return err
	}
	return layout.Execute(w, p)
}

// page is what the template reads.
type page struct {
	Run
	Stages         model.Stages
	Curves, Sweeps []chart
	Weights        []picture
}

// Baseline is the accuracy of always giving the commonest answer.
func (p page) Baseline() float64 {
	accuracy, _ := p.Evaluation.Baseline()
	return accuracy
}

// Ranked is the top of a sweep's table.
func (p page) Ranked() []model.Trial { return p.Trials[:min(len(p.Trials), maxListed)] }

// Scores lists the classes, or where there are too many, those found least often.
func (p page) Scores() []model.ClassScore {
	scores := p.Evaluation.PerClass()
	if len(scores) > maxListed {
		scores = slices.DeleteFunc(scores, func(c model.ClassScore) bool { return c.Rows == 0 })
		slices.SortStableFunc(scores, func(a, b model.ClassScore) int { return cmp.Compare(a.Recall(), b.Recall()) })
	}
	return scores[:min(len(scores), maxListed)]
}

// cell is one outcome in a confusion matrix.
type cell struct {
	Actual, Predicted string
	Count             int
	Right             bool
	Shade             float64 // from 0 to 1
}

// Matrix gives a row of cells for each class, or nil if there are too many.
func (p page) Matrix() (rows [][]cell) {
	e := p.Evaluation
	if len(e.Classes) > maxMatrix {
		return nil
	}
	worst := 1
	if wrong := e.Confusions(); len(wrong) > 0 {
		worst = e.Confusion[wrong[0]]
	}
	for actual, class := range e.PerClass() {
		row := make([]cell, len(e.Classes))
		for predicted := range row {
			c := p.cell(model.Outcome{Actual: actual, Predicted: predicted})
			c.Shade = float64(c.Count) / float64(worst)
			if c.Right {
				c.Shade = class.Recall()
			}
			row[predicted] = c
		}
		rows = append(rows, row)
	}
	return rows
}

// Confusions lists the commonest mistakes.
func (p page) Confusions() (cells []cell) {
	outcomes := p.Evaluation.Confusions()
	for _, o := range outcomes[:min(len(outcomes), maxMatrix)] {
		cells = append(cells, p.cell(o))
	}
	return cells
}

func (p page) cell(o model.Outcome) cell {
	e := p.Evaluation
	return cell{Actual: e.Name(o.Actual), Predicted: e.Name(o.Predicted), Count: e.Confusion[o], Right: o.Actual == o.Predicted}
}

// mistake is a wrong answer, with its row as a picture or as text.
type mistake struct {
	cell
	Row         int
	Probability float64
	Picture     template.URL
	Values      string
}

// Mistakes lists the wrong answers that the model was surest of.
func (p page) Mistakes() (mistakes []mistake, err error) {
	for _, m := range p.Evaluation.Mistakes {
		shown := mistake{cell: p.cell(m.Outcome), Row: m.Row + 1, Probability: float64(m.Probability)}
		if p.Rows != nil && p.Rows.Encoding.Image() {
			if shown.Picture, err = rowPicture(p.Rows, m.Row); err != nil {
				return nil, err
			}
		} else if p.Rows != nil {
			shown.Values = rowText(p.Rows, m.Row)
		}
		mistakes = append(mistakes, shown)
	}
	return mistakes, nil
}
