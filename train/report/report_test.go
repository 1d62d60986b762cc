package report_test

import (
	"encoding/base64"
	"fmt"
	"html"
	"image/color"
	"image/png"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"gorgonia.org/tensor"

	"github.com/kiln/kiln/train/data"
	"github.com/kiln/kiln/train/model"
	"github.com/kiln/kiln/train/report"
)

const hostile = `"><script>alert(1)</script>`

// linearRun is a linear model of 1×2 images, which got its second row wrong.
func linearRun(classes int) report.Run {
	m := &model.Model{Encoding: data.Encoding{Shape: []int{1, 2, 1}, Pixels: true}, Classes: []string{hostile}}
	weights := []float32{2, -1}
	for class := 1; class < classes; class++ {
		m.Classes, weights = append(m.Classes, fmt.Sprint("class ", class)), append(weights, 0, 0)
	}
	m.Weights = map[string]*tensor.Dense{"fc1.weight": tensor.New(tensor.WithShape(classes, 2), tensor.WithBacking(weights))}
	wrong := model.Outcome{Actual: 1, Predicted: 0}
	return report.Run{
		Title: hostile, Model: m, On: "test",
		History: model.History{
			Device: hostile, Settings: []model.Setting{{Name: "lr", Value: "0.5"}}, Steps: 20, Kept: 10,
			Points: []model.Point{{Step: 10, TrainLoss: 2, On: "test", Loss: 1, Accuracy: 0.5}, {Step: 20, TrainLoss: 1, On: "test", Loss: 1, Accuracy: 0.5}},
		},
		Evaluation: &model.Evaluation{
			Classes: m.Classes, Rows: 2, Correct: 1, Confusion: map[model.Outcome]int{{}: 1, wrong: 1},
			Mistakes: []model.Mistake{{Outcome: wrong, Row: 1, Probability: 0.75}},
		},
		Rows: &data.Dataset{Encoding: m.Encoding, Classes: m.Classes, Pixels: []byte{1, 2, 30, 40}, Labels: []int32{0, 1}},
	}
}

func write(t *testing.T, run report.Run) string {
	t.Helper()
	var page strings.Builder
	require.NoError(t, report.Write(&page, run))
	assert.NotRegexp(t, `<script|https?:|NaN|Inf\b|ZgotmplZ`, page.String())
	return page.String()
}

func TestAReportShowsTheRunAndKeepsTextAsText(t *testing.T) {
	page := write(t, linearRun(2))
	for _, want := range []string{"&lt;script&gt;", "50.00%", "Confusion matrix", "those of step 10", "75.00%", `points="52,12 400,218 "`} {
		assert.Contains(t, page, want)
	}
	var pixels []color.Color
	for _, match := range regexp.MustCompile(`base64,([^"]+)`).FindAllStringSubmatch(page, 2) {
		img, err := png.Decode(base64.NewDecoder(base64.StdEncoding, strings.NewReader(html.UnescapeString(match[1]))))
		require.NoError(t, err)
		pixels = append(pixels, color.NRGBAModel.Convert(img.At(0, 0)), color.NRGBAModel.Convert(img.At(1, 0)))
	}
	assert.Equal(t, []color.Color{
		color.NRGBA{30, 30, 30, 255}, color.NRGBA{40, 40, 40, 255}, // the mistake
		color.NRGBA{20, 90, 210, 255}, color.NRGBA{200, 40, 30, 127}, // the first class's weights
	}, pixels)
}

func TestAReportStaysSmallHoweverLargeTheRun(t *testing.T) {
	run := linearRun(5000)
	for step := range 100_000 {
		run.History.Points = append(run.History.Points, model.Point{Step: 30 + step, TrainLoss: 1e30, On: "test"})
		run.Trials = append(run.Trials, model.Trial{Choices: []model.Choice{{Setting: "lr", Value: float64(step % 99)}}, Accuracy: 0.5})
	}
	run.Trials = run.Trials[:200]
	run.Trials[199].Failure = "diverged"
	page := write(t, run)
	assert.Less(t, len(page), 300_000)
	assert.Contains(t, page, "Commonest confusions")
	assert.Regexp(t, `(?s)against lr.*>0</text>\s*<text[^>]*>1</text>\s*<text[^>]*>10</text>`, page, "decades, with a place for zero")
}

func TestAReportNeedsOnlyAModel(t *testing.T) {
	assert.Contains(t, write(t, report.Run{Model: linearRun(2).Model}), "dense:2")
}

func TestATablesMistakesShowTheirValues(t *testing.T) {
	run := linearRun(2)
	run.Model.Encoding = data.Encoding{
		Shape: []int{5}, Mean: []float64{40, 0, 0, 0, 3}, Deviation: []float64{10, 1, 1, 1, 2},
		Columns: []data.Column{
			{Name: "age", Role: data.Number, Marked: true},
			{Name: "plan", Role: data.Category, Categories: []string{"basic", "pro"}},
			{Name: "calls", Role: data.Number},
		},
	}
	run.Rows = &data.Dataset{Encoding: run.Model.Encoding, Features: []float32{0.1, 0, 1, 0, -1.5, 0, 1, 0, 1, 2}, Labels: []int32{1, 1}}
	run.Evaluation.Mistakes = append(run.Evaluation.Mistakes, model.Mistake{Row: 0})
	page := write(t, run)
	assert.Contains(t, page, ">age=41, plan=basic, calls=0<")
	assert.Contains(t, page, ">age missing, plan=pro, calls=7<")
}
