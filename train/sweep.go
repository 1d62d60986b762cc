package train

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/kiln/kiln/train/data"
	"github.com/kiln/kiln/train/model"
)

const (
	maxTrials = 10_000
	// maxWidth bounds the outputs of the linear models that train as one.
	maxWidth = 2048
	// cardStreams is how many plans run side by side on a card.
	cardStreams = 8
)

// Axis is a setting to sweep, named as in [Numbers], and the values to try.
type Axis struct {
	Setting string
	Values  []float64
}

// SweepResult is a finished sweep.
type SweepResult struct {
	Best   *Result
	Trials []model.Trial // by validation accuracy, the best first and the failed last
}

// Sweep trains a model for every combination of the axes' values, and keeps the one with the highest
// validation accuracy. A model that diverges is listed as failed, and the rest go on.
//
// All the models share the data on the device. Linear ones that differ only in their rate and weight
// decay train together, as one wide layer; others run side by side. Of the options, Checkpoint is not
// heeded, and the Outline has the recipe of the first model.
//
// A sweep that is cut short returns its error along with the models that had finished, if any had.
func Sweep(ctx context.Context, splits data.Splits, base Recipe, axes []Axis, options Options) (*SweepResult, error) {
	s := &sweep{splits: splits, options: options}
	base.Refit = false
	if err := s.expand(base, axes); err != nil {
		return nil, err
	}
	if splits.Validation == nil {
		return nil, settingErrorf("a sweep needs validation rows to rank its models, and there are none")
	}
	_, stages, err := s.recipes[0].blueprint(splits.Train)
	if err != nil {
		return nil, err
	}
	cohorts := s.cohorts()
	var largest int64
	for _, c := range cohorts {
		largest = max(largest, workBytes(stages, len(c), s.recipes[c[0]].Batch))
	}
	j, err := newJob(options, "auto", largest, splits.Train, splits.Validation, splits.Test)
	if err != nil {
		return nil, err
	}
	defer j.close()
	if options.Start != nil {
		history := model.History{Settings: s.recipes[0].settings(), Device: j.describe()}
		history.Settings = withAxes(history.Settings, axes)
		options.Start(Outline{Recipe: s.recipes[0], Stages: stages, Device: j.info, History: history})
	}

	group, groupCtx := errgroup.WithContext(ctx)
	group.SetLimit(j.sideBySide(largest, splits))
	for _, c := range cohorts {
		group.Go(func() error { return s.train(groupCtx, j, c) })
	}
	err = group.Wait()
	result := &SweepResult{Best: s.best}
	for _, trial := range s.trials {
		if trial.Steps > 0 || trial.Failure != "" {
			result.Trials = append(result.Trials, trial)
		}
	}
	slices.SortStableFunc(result.Trials, rank)
	switch {
	case err != nil:
		err = fmt.Errorf("stopped after %d of %d models: %w", len(result.Trials), len(s.trials), cmp.Or(context.Cause(ctx), err))
	case s.best == nil:
		err = fmt.Errorf("every model failed: %s", s.trials[0].Failure)
	}
	if s.best != nil {
		err = cmp.Or(err, j.assess(ctx, s.best, splits))
	}
	if result.Trials == nil {
		return nil, err
	}
	return result, err
}

// withAxes puts the lists of values in the place of the settings that they vary.
func withAxes(settings []model.Setting, axes []Axis) []model.Setting {
	for _, axis := range axes {
		settings = slices.DeleteFunc(settings, func(s model.Setting) bool { return s.Name == axis.Setting })
		var values []string
		for _, value := range axis.Values {
			values = append(values, numbers[numberNamed(axis.Setting)].Format(value))
		}
		settings = append(settings, model.Setting{Name: axis.Setting, Value: strings.Join(values, ",")})
	}
	return settings
}

// numberNamed is a setting's place among the numbers, or −1.
func numberNamed(name string) int {
	return slices.IndexFunc(numbers, func(n Number) bool { return n.Name == name })
}

type sweep struct {
	splits  data.Splits
	options Options
	recipes []Recipe

	lock        sync.Mutex
	trials      []model.Trial // one for each recipe
	best        *Result
	bestTrial   int
	step, steps int
}

// expand makes a recipe for each combination, with the last axis varying fastest.
func (s *sweep) expand(base Recipe, axes []Axis) error {
	s.recipes, s.trials = []Recipe{base}, []model.Trial{{}}
	for a, axis := range axes {
		n := numberNamed(axis.Setting)
		if n < 0 || len(axis.Values) == 0 || slices.ContainsFunc(axes[:a], func(b Axis) bool { return b.Setting == axis.Setting }) {
			return settingErrorf("cannot sweep %q: an axis is a numeric setting, named once, with at least one value", axis.Setting)
		}
		if len(s.recipes)*len(axis.Values) > maxTrials {
			return settingErrorf("a sweep may have at most %d models", maxTrials)
		}
		recipes, trials := s.recipes, s.trials
		s.recipes, s.trials = nil, nil
		for i, r := range recipes {
			for _, value := range axis.Values {
				if err := numbers[n].Set(&r, value); err != nil {
					return err
				}
				choices := append(slices.Clone(trials[i].Choices), model.Choice{Setting: axis.Setting, Value: value})
				s.recipes, s.trials = append(s.recipes, r), append(s.trials, model.Trial{Choices: choices})
			}
		}
	}
	for i := range s.recipes {
		r, err := s.recipes[i].Resolve(s.splits)
		if err != nil {
			return err
		}
		s.recipes[i], s.steps = r, s.steps+r.Steps
		s.trials[i].Rate, s.trials[i].Seed = r.Rate, *r.Seed
	}
	return nil
}

// cohorts groups the recipes that can train as one plan.
func (s *sweep) cohorts() (cohorts [][]int) {
	filling, most := map[string]int{}, max(1, maxWidth/len(s.splits.Train.Classes))
	for i, r := range s.recipes {
		r.Rate, r.WeightDecay = 0, nil
		shared := fmt.Sprint(r.settings())
		c, ok := filling[shared]
		if !ok || len(r.Layers) > 0 || len(cohorts[c]) == most {
			c, cohorts = len(cohorts), append(cohorts, nil)
		}
		filling[shared], cohorts[c] = c, append(cohorts[c], i)
	}
	return cohorts
}

// train runs one cohort and takes in its results.
func (s *sweep) train(ctx context.Context, j *job, cohort []int) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	var recipes []Recipe
	for _, i := range cohort {
		recipes = append(recipes, s.recipes[i])
	}
	reported := 0
	advance := func(step int) {
		s.lock.Lock()
		defer s.lock.Unlock()
		s.step, reported = s.step+(step-reported)*len(cohort), step
		if s.options.Progress != nil {
			s.options.Progress(Progress{Step: s.step, Steps: s.steps})
		}
	}
	t, err := j.newTrainer(s.splits, recipes, Options{EvalEvery: s.options.EvalEvery, Progress: func(p Progress) {
		if p.Point == nil {
			advance(p.Step)
		}
	}})
	if err != nil {
		return err
	}
	defer t.close()
	if err := t.run(ctx); err != nil {
		return err
	}
	advance(t.recipe.Steps)
	for member, i := range cohort {
		if err := s.collect(t, member, i); err != nil {
			return err
		}
	}
	return nil
}

// collect records how a trainer's member, which is trial i, did, and keeps its model if it is the best.
func (s *sweep) collect(t *trainer, member, i int) error {
	s.lock.Lock()
	defer s.lock.Unlock()
	m, trial := t.members[member], &s.trials[i]
	if m.err != nil {
		trial.Failure = m.err.Error()
		return nil
	}
	kept := cmp.Or(m.Best, m.Points[len(m.Points)-1])
	trial.Accuracy, trial.Loss, trial.Steps = kept.Accuracy, kept.Loss, m.finished
	if s.best != nil && cmp.Or(rank(*trial, s.trials[s.bestTrial]), i-s.bestTrial) > 0 {
		return nil
	}
	result, err := t.result(member)
	if errors.As(err, new(DivergedError)) {
		trial.Failure = err.Error()
		return nil
	}
	s.best, s.bestTrial = result, i
	return err
}

// rank orders trials from the best to the worst.
func rank(a, b model.Trial) int {
	switch {
	case a.Failure == "" && b.Failure != "":
		return -1
	case a.Failure != "" && b.Failure == "":
		return 1
	}
	return cmp.Or(cmp.Compare(b.Accuracy, a.Accuracy), cmp.Compare(a.Loss, b.Loss))
}
