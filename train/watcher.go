package train

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"github.com/kiln/kiln/train/graph"
	"github.com/kiln/kiln/train/model"
)

// watcher evaluates a trainer's models as they learn, and stops those that no longer improve.
//
// On a card it scores a copy of the weights, so that training need not wait for it. Early stopping looks
// at each epoch's end, whenever the other evaluations fall, so that how often a run is watched
// changes nothing in its model.
type watcher struct {
	t            *trainer
	on           string
	every, epoch int // in steps; epoch is 0 without early stopping

	scored *net           // the trainer's own, or on a card the copy
	copy   *graph.Program // nil without a copy
	scorer *scorer        // nil if there are no rows to score

	pending *evaluation
	warned  bool
}

// evaluation is a scoring, which may still be running.
type evaluation struct {
	step           int
	shown, decides bool
	trainLoss      []float64 // each member's total at the step

	done   chan struct{}
	scores []score
	err    error
}

func (t *trainer) newWatcher() (w *watcher, err error) {
	w = &watcher{t: t, scored: t.net, every: t.options.EvalEvery}
	rows := cmp.Or(t.splits.Validation, t.splits.Test)
	if w.every == 0 {
		// Twenty, or as few as five where the evaluations would rival the training itself.
		count := max(5, min(20, t.recipe.Steps*t.recipe.Batch/max(3*rows.Len(), 1)))
		w.every = ceilDiv(t.recipe.Steps, count)
	} else if w.every < 0 {
		w.every = t.recipe.Steps
	}
	if *t.recipe.Patience > 0 {
		w.epoch = ceilDiv(t.splits.Train.Len(), t.recipe.Batch)
	}
	if rows == nil {
		return w, nil
	}
	w.on = "test"
	if rows == t.splits.Validation {
		w.on = "validation"
	}

	if !t.info.OnHost() {
		if err := w.makeCopy(); err != nil {
			return nil, err
		}
	}
	scorer, err := t.newScorer(w.scored, &t.blueprint.Encoding, rows, false)
	if err != nil {
		w.close()
		return nil, err
	}
	w.scorer = scorer
	return w, nil
}

func (w *watcher) makeCopy() (err error) {
	t := w.t
	if w.scored, err = newNet(t.session, &t.blueprint, t.net.models); err != nil {
		return err
	}
	var assigns []*graph.Node
	for i, v := range w.scored.variables {
		assigns = append(assigns, graph.Assign(v, t.net.variables[i]))
	}
	w.copy, err = t.session.Compile(nil, assigns...)
	return err
}

func (w *watcher) close() {
	if w.pending != nil {
		<-w.pending.done
	}
	if w.scorer != nil {
		w.scorer.close()
	}
	if w.copy != nil {
		w.copy.Close()
		w.t.session.Release(w.scored.variables...)
	}
}

// next is the first step after the given one that look must see.
func (w *watcher) next(step int) int {
	next := min(w.t.recipe.Steps, (step/w.every+1)*w.every)
	if w.epoch > 0 {
		next = min(next, (step/w.epoch+1)*w.epoch)
	}
	return next
}

// look starts an evaluation if one is due, and records the last one if it has finished.
func (w *watcher) look() error {
	t := w.t
	last := t.done == t.recipe.Steps
	e := &evaluation{
		step: t.done, shown: last || t.done%w.every == 0, decides: w.epoch > 0 && (last || t.done%w.epoch == 0),
		done: make(chan struct{}), scores: make([]score, len(t.members)),
	}
	if !e.shown && !e.decides {
		return w.poll()
	}
	if err := w.wait(); err != nil {
		return err
	}
	for _, m := range t.members {
		e.trainLoss = append(e.trainLoss, m.totals.Loss)
	}
	if w.copy != nil {
		if err := w.copy.Run(1); err != nil {
			return err
		}
	}
	w.pending = e
	go func() {
		defer close(e.done)
		if w.scorer != nil {
			e.scores, e.err = w.scorer.run()
		}
	}()
	if w.copy == nil || e.decides || last {
		return w.wait()
	}
	return nil
}

func (w *watcher) poll() error {
	if w.pending != nil {
		select {
		case <-w.pending.done:
			return w.wait()
		default:
		}
	}
	return nil
}

// wait records the evaluation that is under way, if there is one.
func (w *watcher) wait() error {
	e := w.pending
	if e == nil {
		return nil
	}
	<-e.done
	w.pending = nil
	if e.err != nil {
		return e.err
	}
	var improved []int
	for i, m := range w.t.members {
		if m.active() && w.record(e, i) {
			improved = append(improved, i)
		}
	}
	if improved == nil {
		return nil
	}
	weights, err := w.t.weights(w.scored.variables, improved...)
	for i := range weights {
		w.t.members[improved[i]].best = weights[i]
	}
	return err
}

// record takes in one member's score, and reports whether its weights are the best to keep so far.
func (w *watcher) record(e *evaluation, i int) (improved bool) {
	m, s := w.t.members[i], e.scores[i]
	if math.IsNaN(s.loss) || math.IsInf(s.loss, 0) {
		if s.loss, m.err = math.MaxFloat32, w.overflowed(e, i); m.err != nil {
			return false
		}
	}
	since := 0
	if len(m.Points) > 0 {
		since = m.Points[len(m.Points)-1].Step
	}
	point := model.Point{
		Step: e.step, TrainLoss: (e.trainLoss[i] - m.AtPoint) / float64((e.step-since)*m.recipe.Batch),
		On: w.on, Loss: s.loss, Accuracy: s.accuracy,
	}
	improved = e.decides && (m.Best.Step == 0 || s.loss < m.Best.Loss)
	if improved {
		m.Best = point
	}
	if e.step == m.recipe.Steps || e.decides && (e.step-m.Best.Step)/w.epoch >= *m.recipe.Patience {
		m.finished = e.step
	}
	if e.shown || m.finished != 0 {
		m.Points, m.AtPoint = append(m.Points, point), e.trainLoss[i]
		w.t.report(Progress{TrainLoss: point.TrainLoss, Point: &point})
	}
	return improved
}

// overflowed finds why a member's score is not finite, and returns an error unless it can train on.
func (w *watcher) overflowed(e *evaluation, i int) error {
	const sane = 1e10 // no weight that learns comes near
	weights, err := w.t.weights(w.scored.variables, i)
	if err != nil {
		return err
	}
	for _, t := range weights[0] {
		if slices.ContainsFunc(t.Float32s(), func(v float32) bool { return !(v > -sane && v < sane) }) {
			return DivergedError{e.step, w.t.members[i].recipe.Rate}
		}
	}
	cause := fmt.Errorf("the %s loss is not finite: one of those rows holds a value far beyond any in training", w.on)
	if w.epoch > 0 {
		return fmt.Errorf("cannot stop early, since %w", cause)
	}
	if !w.warned && w.t.options.Note != nil {
		w.t.options.Note(cause.Error())
	}
	w.warned = true
	return nil
}
