package main

import (
	"fmt"
	"strings"
	"time"

	"github.com/kiln/kiln/train"
	"github.com/kiln/kiln/train/model"
)

// meter shows how far a run has come: as a bar in a terminal, and otherwise as a line for each evaluation.
type meter struct {
	*console
	began, drawn, lined time.Time
	firstStep           int
	point               model.Point
}

func (c *console) newMeter(firstStep int) *meter {
	return &meter{console: c, began: time.Now(), lined: time.Now(), firstStep: firstStep}
}

// quietest is the longest that a log goes without a line.
const quietest = 10 * time.Second

func (m *meter) update(p train.Progress) {
	if p.Point != nil {
		m.point, p.Step = *p.Point, p.Point.Step
	}
	steps := count(p.Steps)
	position, scores := fmt.Sprintf("%*s/%s", len(steps), count(p.Step), steps), ""
	if p.TrainLoss != 0 {
		scores = fmt.Sprintf("  loss %.4f", p.TrainLoss)
	}
	if m.point.On != "" && (p.Point != nil || m.columns != nil) {
		scores += fmt.Sprintf("  %s %s", m.point.On, percent(m.point.Accuracy))
	}
	switch {
	case m.columns == nil:
		if !m.json && (p.Point != nil || time.Since(m.lined) > quietest) {
			m.note("step " + position + scores)
			m.lined = time.Now()
		}
	case time.Since(m.drawn) > 50*time.Millisecond:
		speed := float64(max(p.Step-m.firstStep, 1)) / time.Since(m.began).Seconds()
		left := time.Duration(float64(p.Steps-p.Step)/speed) * time.Second
		pace := fmt.Sprintf("  %s steps/s", count(int(speed+0.5)))
		text := fmt.Sprintf(" %s%s%s  %v left", position, scores, pace, left)
		for _, spare := range []string{" " + position, pace} { // on a narrow terminal
			if m.columns() < len(text)+12 {
				text = strings.Replace(text, spare, "", 1)
			}
		}
		m.showStatus(bar(float64(p.Step)/float64(p.Steps), min(30, m.columns()-len(text)-2)) + text)
		m.drawn = time.Now()
	}
}

func bar(done float64, width int) string {
	width = max(width, 0)
	full := int(min(done, 1) * float64(width))
	return strings.Repeat("█", full) + strings.Repeat("░", width-full)
}

// outline says what is about to be trained.
func (c *console) outline(o train.Outline) {
	rows := [][]string{{"layer", "output", "parameters"}, {"input", o.Stages[0].In.String()}}
	for _, s := range o.Stages {
		row := []string{s.String(), s.Out.String()}
		if s.Name != "" {
			row = append(row, count(model.Stages{s}.Count()))
		}
		rows = append(rows, row)
	}
	rows = append(rows, []string{"total", "", count(o.Stages.Count())})
	var settings []string
	for _, s := range o.History.Settings {
		settings = append(settings, s.Name+"="+s.Value)
	}
	c.note(fmt.Sprintf("%s\n%s\ntraining on %s", table("<>", rows), strings.Join(settings, " "), o.History.Device))
	c.emit(event{"event", "start", "device", o.Device.ID, "parameters", o.Stages.Count(), "settings", o.Recipe})
}
