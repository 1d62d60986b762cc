package report

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strconv"

	"github.com/kiln/kiln/train/model"
)

// The plotting area within a chart's view box, which is 420 × 260.
const plotLeft, plotRight, plotTop, plotBottom = 52, 400, 12, 218

// maxPoints is about one for each pixel of a curve.
const maxPoints = 500

// chart is ready to draw: its marks and ticks are in the units of the view box.
type chart struct {
	Title, XLabel  string
	Series         []series
	XTicks, YTicks []tick
}

type series struct {
	Name   string
	Joined bool
	Marks  []mark
}

type mark struct {
	X, Y float64
	Tip  string
}

type tick struct {
	At    float64
	Label string
}

func curves(h model.History) []chart {
	if len(h.Points) == 0 {
		return nil
	}
	on := h.Points[0].On
	training, loss, accuracy := series{Name: "training", Joined: true}, series{Name: on, Joined: true}, series{Name: on, Joined: true}
	for i, p := range h.Points {
		if (len(h.Points)-1-i)%(len(h.Points)/maxPoints+1) == 0 {
			training.add("step", float64(p.Step), p.TrainLoss)
			loss.add("step", float64(p.Step), p.Loss)
			accuracy.add("step", float64(p.Step), 100*p.Accuracy)
		}
	}
	if on == "" {
		return []chart{plot("Loss", "step", false, training)}
	}
	return []chart{plot("Loss", "step", false, loss, training), plot("Accuracy, %", "step", false, accuracy)}
}

// sweepCharts plots accuracy against each swept setting.
func sweepCharts(trials []model.Trial) (charts []chart) {
	trials = slices.DeleteFunc(slices.Clone(trials), func(t model.Trial) bool { return t.Failure != "" })
	if len(trials) == 0 {
		return nil
	}
	for axis, first := range trials[0].Choices {
		dots, low, high := series{Name: "a model"}, math.Inf(1), math.Inf(-1)
		for _, t := range trials {
			value := t.Choices[axis].Value
			dots.add(first.Setting, value, 100*t.Accuracy)
			if value > 0 {
				low, high = min(low, value), max(high, value)
			}
		}
		best := series{Name: "the best", Marks: []mark{dots.Marks[0]}}
		dots.Marks = dots.Marks[1:]
		logarithmic := high >= 20*low && first.Setting != "seed"
		charts = append(charts, plot("Validation accuracy, %", first.Setting, logarithmic, dots, best))
	}
	return charts
}

func (s *series) add(name string, x, y float64) {
	s.Marks = append(s.Marks, mark{x, y, fmt.Sprintf("%s %s: %s", name, number(x), number(y))})
}

// plot scales some series to fit a chart.
func plot(title, xLabel string, logX bool, all ...series) chart {
	x, y := axis{from: plotLeft, to: plotRight, logarithmic: logX}, axis{from: plotBottom, to: plotTop}
	var xs, ys []float64
	for _, s := range all {
		for _, m := range s.Marks {
			xs, ys = append(xs, m.X), append(ys, m.Y)
		}
	}
	c := chart{Title: title, XLabel: xLabel, Series: all, XTicks: x.fit(xs), YTicks: y.fit(ys)}
	for _, s := range all {
		for i, m := range s.Marks {
			s.Marks[i].X, s.Marks[i].Y = x.place(m.X), y.place(m.Y)
		}
	}
	return c
}

// axis maps values from low to high onto positions in the view box.
type axis struct {
	from, to, low, high float64
	logarithmic         bool
	zero                float64 // on a logarithmic axis, what stands in for 0: a decade below the rest
}

func (a *axis) scaled(v float64) float64 {
	if a.logarithmic {
		return math.Log10(cmp.Or(v, a.zero))
	}
	return v
}

func (a *axis) place(v float64) float64 {
	return math.Round(10*(a.from+(a.to-a.from)*(a.scaled(v)-a.low)/(a.high-a.low))) / 10
}

// fit spans some values with round ticks, and returns those.
func (a *axis) fit(values []float64) (ticks []tick) {
	if a.logarithmic && slices.Contains(values, 0) {
		least := slices.Min(slices.DeleteFunc(slices.Clone(values), func(v float64) bool { return v == 0 }))
		a.zero = math.Pow(10, math.Floor(math.Log10(least)+1e-9)-1)
	}
	low, high := a.scaled(slices.Min(values)), a.scaled(slices.Max(values))
	if margin := max(math.Abs(high), 1e-6) / 20; high-low < margin/1000 {
		low, high = low-margin, high+margin
	}
	step := math.Pow(10, math.Floor(math.Log10((high-low)/5)))
	for _, factor := range []float64{1, 2, 5, 10} {
		if (high-low)/(step*factor) <= 5 {
			step *= factor
			break
		}
	}
	if a.logarithmic {
		step = 1
	}
	first, last := math.Floor(low/step+1e-9), math.Ceil(high/step-1e-9)
	a.low, a.high = first*step, last*step
	for i := range int(last-first) + 1 {
		v := (first + float64(i)) * step
		if a.logarithmic {
			v = math.Pow(10, v)
			if v < 2*a.zero {
				v = 0
			}
		}
		if i%(int(last-first)/8+1) == 0 {
			ticks = append(ticks, tick{a.place(v), number(v)})
		}
	}
	return ticks
}

// number writes six digits at most.
func number(x float64) string { return strconv.FormatFloat(x, 'g', 6, 64) }
