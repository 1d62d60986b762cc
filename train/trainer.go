package train

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"gorgonia.org/tensor"

	"github.com/kiln/kiln/device"
	"github.com/kiln/kiln/train/data"
	"github.com/kiln/kiln/train/graph"
	"github.com/kiln/kiln/train/model"
)

// stride is how long the device is left to run before the host looks for an interrupt and reports progress.
const stride = 100 * time.Millisecond

// trainer runs one training plan from its first step to its last. The plan trains one model, or in a
// sweep several linear ones.
type trainer struct {
	*job
	options   Options
	recipe    Recipe // the first member's
	splits    data.Splits
	blueprint model.Model // without weights
	net       *net
	step      step
	program   *graph.Program
	watcher   *watcher
	saver     saver

	members []*member
	done    int // steps
	seconds float64
}

// member is one of a trainer's models. Its exported fields are kept in a checkpoint.
type member struct {
	recipe Recipe
	err    error // why it failed

	totals   device.Totals   // of training, after the steps done
	AtPoint  float64         `json:"loss_at_point"` // totals.Loss at the last of the Points
	Points   []model.Point   `json:"points"`
	Best     model.Point     `json:"best"` // under early stopping, the epoch's end with the lowest loss
	best     []*tensor.Dense // the weights then
	finished int             // the step at which it stopped, or 0
}

func (m *member) active() bool { return m.finished == 0 && m.err == nil }

func (j *job) newTrainer(splits data.Splits, recipes []Recipe, options Options) (*trainer, error) {
	t := &trainer{job: j, options: options, recipe: recipes[0], splits: splits, saver: saver{last: time.Now()}}
	for _, r := range recipes {
		t.members = append(t.members, &member{recipe: r})
	}
	m, stages, err := t.recipe.blueprint(splits.Train)
	if err != nil {
		return nil, err
	}
	if *t.recipe.Centre && m.Encoding.Centre == nil {
		m.Encoding.Centre = j.resident[splits.Train].centre()
	}
	m.Dataset = splits.Name
	t.blueprint = *m
	if err := t.recipe.initialise(m, stages); err != nil {
		return nil, err
	}
	if t.net, err = newNet(j.session, m, len(recipes)); err != nil {
		return nil, err
	}
	t.step = newStep(t.net, &m.Encoding, j.resident[splits.Train], recipes)
	if t.program, err = j.session.Compile(nil, t.step.actions...); err != nil {
		return nil, err
	}
	if t.watcher, err = t.newWatcher(); err != nil {
		t.close()
		return nil, err
	}
	return t, nil
}

func (t *trainer) close() {
	if t.watcher != nil {
		t.watcher.close()
		t.watcher = nil
	}
	t.program.Close()
	t.session.Release(graph.State(t.step.actions...)...)
}

// run trains until every member has finished or failed. How the steps are split up changes no bit.
func (t *trainer) run(ctx context.Context) error {
	for steps := 1; slices.ContainsFunc(t.members, (*member).active); {
		if ctx.Err() != nil {
			return t.interrupted(ctx)
		}
		now := min(steps, t.watcher.next(t.done)-t.done)
		took, err := t.advance(now)
		if err != nil {
			return err
		}
		steps = max(1, min(16*steps, maxSteps, int(float64(now)*float64(stride)/float64(took+1))))
		if err := t.watcher.look(); err != nil {
			return err
		}
		if err := t.saveIfDue(); err != nil {
			return err
		}
	}
	return t.watcher.wait()
}

// advance takes some steps, and reads how they went.
func (t *trainer) advance(steps int) (time.Duration, error) {
	start := time.Now()
	if err := t.program.Run(steps); err != nil {
		return 0, err
	}
	took, before := time.Since(start), t.members[0].totals.Loss
	t.done, t.seconds = t.done+steps, t.seconds+took.Seconds()
	totals, err := t.session.Read(t.step.totals)
	if err != nil {
		return 0, err
	}
	for i, m := range t.members {
		m.totals = device.View[device.Totals](totals)[i]
		if m.totals.Diverged != 0 && m.active() {
			m.err = DivergedError{int(m.totals.Diverged), m.recipe.Rate}
		}
	}
	if first := t.members[0]; first.err == nil || len(t.members) > 1 {
		t.report(Progress{TrainLoss: (first.totals.Loss - before) / float64(steps*t.recipe.Batch)})
	}
	return took, nil
}

func (t *trainer) report(p Progress) {
	p.Step, p.Steps = t.done, t.recipe.Steps
	if t.options.Progress != nil {
		t.options.Progress(p)
	}
}

func (t *trainer) interrupted(ctx context.Context) error {
	err := fmt.Errorf("stopped at step %d of %d: %w", t.done, t.recipe.Steps, context.Cause(ctx))
	if t.options.Checkpoint == "" {
		return err
	}
	saveErr := t.watcher.wait()
	if saveErr == nil {
		saveErr = t.save()
	}
	if saveErr != nil {
		return fmt.Errorf("%w, and %w", err, saveErr)
	}
	return err
}

// weights reads one member's part of some variables, which are laid out as the net's are.
func (t *trainer) weights(variables []*graph.Node, members ...int) ([][]*tensor.Dense, error) {
	weights := make([][]*tensor.Dense, len(members))
	for v, l := range t.net.layouts {
		values, err := t.session.Read(variables[v])
		if err != nil {
			return nil, err
		}
		for i, member := range members {
			weights[i] = append(weights[i], l.fromDevice(device.View[float32](values), member))
		}
	}
	return weights, nil
}

func (t *trainer) model(weights []*tensor.Dense) *model.Model {
	m := t.blueprint
	m.Weights = map[string]*tensor.Dense{}
	for i, l := range t.net.layouts {
		m.Weights[l.Name] = weights[i]
	}
	return &m
}

func (t *trainer) history(i int) model.History {
	m := t.members[i]
	steps := cmp.Or(m.finished, t.done)
	return model.History{
		Settings: m.recipe.settings(), Device: t.describe(),
		Points: m.Points, Steps: steps, Kept: cmp.Or(m.Best.Step, steps), Seconds: t.seconds,
	}
}

// result is a member's outcome, without its evaluations.
func (t *trainer) result(i int) (*Result, error) {
	m := t.members[i]
	if m.err != nil {
		return nil, m.err
	}
	weights := [][]*tensor.Dense{m.best}
	if m.best == nil {
		var err error
		if weights, err = t.weights(t.net.variables, i); err != nil {
			return nil, err
		}
	}
	result := &Result{Model: t.model(weights[0]), Recipe: m.recipe, Device: t.info, History: t.history(i)}
	if err := result.Model.Validate(); errors.Is(err, model.ErrNotFinite) { // from the very last step
		return nil, DivergedError{t.done, m.recipe.Rate}
	} else if err != nil {
		return nil, err
	}
	return result, nil
}
