package train

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"gorgonia.org/tensor"

	"github.com/kiln/kiln/device"
	"github.com/kiln/kiln/train/data"
	"github.com/kiln/kiln/train/graph"
	"github.com/kiln/kiln/train/model"
)

// Checkpoint is an unfinished run.
type Checkpoint struct {
	Model    *model.Model    `json:"-"` // as it stood
	Recipe   Recipe          `json:"recipe"`
	Step     int             `json:"step"`
	Device   string          `json:"device"` // that it ran on, as [Open] names it
	Hardware string          `json:"hardware"`
	Unfused  bool            `json:"unfused"`
	Source   json.RawMessage `json:"source,omitempty"` // from [Options]

	standing standing
	tensors  map[string]*tensor.Dense
}

// standing is the part of a checkpoint that only the trainer reads.
type standing struct {
	Data    string  `json:"data"` // a fingerprint of the training and validation rows
	Seconds float64 `json:"seconds"`
	Loss    float64 `json:"loss"` // summed over all the steps' rows
	Member  member  `json:"watched"`
}

// stored is a checkpoint's JSON.
type stored struct {
	*Checkpoint
	*standing
}

// bestSuffix follows a weight's name in that of the tensor that early stopping keeps.
const bestSuffix = ".best"

// LoadCheckpoint reads a checkpoint from a file, or from the folder of a run.
func LoadCheckpoint(path string) (*Checkpoint, error) {
	file, err := model.LoadUnfinished(path)
	if err != nil {
		return nil, err
	}
	c := &Checkpoint{Model: file.Model, tensors: file.Tensors}
	if err := json.Unmarshal(file.Run, &stored{c, &c.standing}); err != nil {
		return nil, fmt.Errorf("%s: the checkpoint is damaged: %w", path, err)
	}
	if c.Step < 0 || c.Step >= c.Recipe.Steps {
		return nil, fmt.Errorf("%s: the checkpoint is damaged: it is at step %d of %d", path, c.Step, c.Recipe.Steps)
	}
	return c, nil
}

// ErrDataChanged is the error of [Resume] for other rows than those that the run began with.
var ErrDataChanged = errors.New("the data has changed since the run began, so it cannot be resumed")

// Resume finishes a run, on the data that it began with. On the same device it ends on the same bits as
// if it had never stopped.
func Resume(ctx context.Context, from *Checkpoint, splits data.Splits, options Options) (*Result, error) {
	if err := checkSplits(splits); err != nil {
		return nil, err
	}
	if fingerprint(splits) != from.standing.Data {
		return nil, ErrDataChanged
	}
	recipe := from.Recipe
	recipe.Init = from.Model
	recipe, err := recipe.Resolve(splits)
	if err != nil {
		return nil, err
	}
	return fit(ctx, splits, recipe, options, from)
}

func fingerprint(splits data.Splits) string {
	return splits.Train.Fingerprint() + "/" + splits.Validation.Fingerprint()
}

// checkWritable finds a checkpoint that could never be saved before there is anything to lose.
func checkWritable(checkpoint string) error {
	if checkpoint == "" {
		return nil
	}
	probe, err := os.CreateTemp(filepath.Dir(checkpoint), "."+filepath.Base(checkpoint))
	if err != nil {
		return fmt.Errorf("cannot save a checkpoint at %s: %w", checkpoint, err)
	}
	return errors.Join(probe.Close(), os.Remove(probe.Name()))
}

// saver paces a trainer's checkpoints.
type saver struct {
	last        time.Time
	took        time.Duration
	failing     bool
	fingerprint string
}

// saveIfDue keeps saving to a twentieth of the run's time at most. A failure ends nothing: the last
// good checkpoint stays, and the run may yet finish.
func (t *trainer) saveIfDue() error {
	usual := time.Duration(min(max(t.seconds/4, 1), 30) * float64(time.Second))
	every := cmp.Or(t.options.CheckpointEvery, max(usual, 20*t.saver.took))
	if t.options.Checkpoint == "" || time.Since(t.saver.last) < every {
		return nil
	}
	if err := t.watcher.wait(); err != nil || !t.members[0].active() {
		return err
	}
	start := time.Now()
	err := t.save()
	if err != nil && !t.saver.failing && !errors.Is(err, model.ErrNotFinite) && t.options.Note != nil {
		t.options.Note(fmt.Sprintf("training goes on without a new checkpoint: %v", err))
	}
	t.saver.last, t.saver.took, t.saver.failing = time.Now(), time.Since(start), err != nil
	return nil
}

// moments gives the optimizer's variables of each suffix, in the order of the net's.
func (t *trainer) moments() map[string][]*graph.Node {
	state, moments := graph.State(t.step.actions...), map[string][]*graph.Node{}
	for _, suffix := range []string{".first", ".second"}[:rules[t.recipe.Optimizer].States()] {
		for _, l := range t.net.layouts {
			i := slices.IndexFunc(state, func(n *graph.Node) bool { return n.Name() == l.Name+suffix })
			moments[suffix] = append(moments[suffix], state[i])
		}
	}
	return moments
}

func (t *trainer) save() error {
	if t.saver.fingerprint == "" {
		t.saver.fingerprint = fingerprint(t.splits)
	}
	m := t.members[0]
	weights, err := t.weights(t.net.variables, 0)
	if err != nil {
		return err
	}
	file := model.Unfinished{Model: t.model(weights[0]), Tensors: map[string]*tensor.Dense{}}
	keep := func(suffix string, values []*tensor.Dense) {
		for i, value := range values {
			file.Tensors[t.net.layouts[i].Name+suffix] = value
		}
	}
	keep(bestSuffix, m.best)
	for suffix, variables := range t.moments() {
		values, err := t.weights(variables, 0)
		if err != nil {
			return err
		}
		keep(suffix, values[0])
	}
	file.Run, err = json.Marshal(stored{
		&Checkpoint{Recipe: t.recipe, Step: t.done, Device: t.info.ID, Hardware: t.info.Name, Unfused: t.options.Unfused, Source: t.options.Source},
		&standing{Data: t.saver.fingerprint, Seconds: t.seconds, Loss: m.totals.Loss, Member: *m},
	})
	if err != nil {
		return err
	}
	return file.Save(t.options.Checkpoint)
}

// restore gives a new trainer, which has a checkpoint's weights, the rest of its state.
func (t *trainer) restore(from *Checkpoint) error {
	if note := t.options.Note; note != nil && (from.Hardware != t.info.Name || from.Unfused != t.options.Unfused) {
		note(fmt.Sprintf("the run began on %s and goes on with other kernels on %s, so its bits may differ from an unbroken run's",
			from.Hardware, t.info.Name))
	}
	t.recipe.Init = nil
	m := t.members[0]
	*m = from.standing.Member
	m.recipe, m.totals = t.recipe, device.Totals{Loss: from.standing.Loss, Rows: int64(from.Step * t.recipe.Batch)}
	t.done, t.seconds, t.saver.fingerprint = from.Step, from.standing.Seconds, from.standing.Data

	extras := &model.Model{Weights: from.tensors}
	for suffix, variables := range t.moments() {
		if err := t.net.write(t.session, variables, extras, suffix); err != nil {
			return fmt.Errorf("restoring the checkpoint: %w", err)
		}
	}
	for _, l := range t.net.layouts {
		if m.Best.Step == 0 {
			break
		}
		values, err := extras.Values(model.Parameter{Name: l.Name + bestSuffix, Shape: l.Shape})
		if err != nil {
			return fmt.Errorf("restoring the checkpoint: %w", err)
		}
		m.best = append(m.best, tensorOf(l.Parameter, values))
	}
	if err := t.session.Write(t.step.counter, device.Bytes([]int64{int64(t.done)})); err != nil {
		return err
	}
	return t.session.Write(t.step.totals, device.Bytes([]device.Totals{m.totals}))
}
