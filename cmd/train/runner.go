package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"

	"github.com/kiln/kiln/device"
	"github.com/kiln/kiln/train"
	"github.com/kiln/kiln/train/data"
	"github.com/kiln/kiln/train/model"
	"github.com/kiln/kiln/train/read"
	"github.com/kiln/kiln/train/report"
)

// runner is what training, resuming and sweeping share: the data, the device, and the run's folder.
type runner struct {
	*console
	source          source
	device          deviceFlags
	out             string
	evalEvery       int
	checkpointEvery time.Duration

	splits      data.Splits
	opened      device.Device
	folder      *folder
	metricsLost bool
}

// remembered is what a checkpoint keeps of the command line, beyond the recipe.
type remembered struct {
	Source    *source `json:"data"`
	EvalEvery *int    `json:"eval_every"`
}

func (r *runner) register(command *cobra.Command) {
	r.device.register(command, "auto")
	command.Flags().StringVar(&r.out, "out", "", "the run's `FOLDER` (default: the first free runs/MODEL-N)")
	command.Flags().IntVar(&r.evalEvery, "eval-every", 0, "steps between evaluations; 0 for the last only (default: 20 in a run, or fewer in a short one)")
}

func (r *runner) registerCheckpoints(command *cobra.Command) {
	command.Flags().DurationVar(&r.checkpointEvery, "checkpoint-every", 0, "time between checkpoints (default: 1s, growing to 30s)")
}

// prepare gets all that a new run needs.
func (r *runner) prepare(command *cobra.Command, recipe train.Recipe) (err error) {
	if r.evalEvery < 0 || r.checkpointEvery < 0 {
		return usageErrorf("--eval-every and --checkpoint-every cannot be negative")
	}
	if r.evalEvery == 0 && command.Flags().Changed("eval-every") {
		r.evalEvery = train.FinalOnly
	}
	if r.out != "" {
		if r.folder, err = newFolder(r.out); err != nil {
			return err
		}
	}
	var like *model.Model
	r.source.Encoded = recipe.Init != nil && recipe.Init.Classes != nil
	if r.source.Encoded {
		like = recipe.Init
	}
	if err := r.load(command.Context(), like); err != nil || r.folder != nil {
		return err
	}
	if recipe, err = recipe.Resolve(r.splits); err != nil {
		return err
	}
	f, err := nextFolder(runName(recipe))
	if err == nil {
		r.folder = f
	}
	return err
}

// runName is a resolved recipe's preset, but layers that only borrow mlp's training are named for what they are.
func runName(r train.Recipe) string {
	if r.Preset == "mlp" && slices.ContainsFunc(r.Layers, func(l model.Layer) bool { return l.Kind == model.ConvKind }) {
		return "convnet"
	}
	return r.Preset
}

// load reads the data while it opens the device, since a card takes a while to start.
func (r *runner) load(ctx context.Context, like *model.Model) error {
	group, ctx := errgroup.WithContext(ctx)
	ready := make(chan struct{})
	group.Go(func() error {
		defer close(ready)
		opened, err := r.device.open(r.console)
		if err == nil {
			r.opened = opened
		}
		return err
	})
	// Only a card that was asked for by name limits the data: "auto" turns to the CPU.
	cardMemory := func() int64 {
		<-ready
		if r.opened == nil || r.device.name == "auto" {
			return 0
		}
		return r.opened.Info().FreeMemory
	}
	group.Go(func() (err error) {
		r.splits, err = r.source.splits(ctx, r.console, like, cardMemory)
		return err
	})
	if err := group.Wait(); err != nil {
		return err
	}
	r.note(strings.TrimSpace(read.Describe(r.splits)))
	if like == nil && r.source.Label == "" && r.splits.Train.Encoding.Names() != nil {
		r.note("  to predict another column, name it with --label")
	}
	return nil
}

func (r *runner) options(firstStep int) train.Options {
	r.protectRun()
	absolute := r.source.absolute(r.splits.Name != "")
	source, _ := json.Marshal(remembered{&absolute, &r.evalEvery}) // of strings and numbers, which cannot fail
	meter := r.newMeter(firstStep)
	return train.Options{
		Device: r.opened, Unfused: !r.device.fuse, EvalEvery: r.evalEvery, Note: r.note,
		Checkpoint: r.folder.file(model.CheckpointName), CheckpointEvery: r.checkpointEvery, Source: source,
		Start: func(o train.Outline) {
			r.outline(o)
			// A killed run's metrics go on past its checkpoint.
			r.checkMetrics(os.Truncate(r.folder.file(metricsName), 0))
			for _, p := range o.History.Points {
				r.log(pointEvent(p))
			}
			meter.began = time.Now()
		},
		Progress: func(p train.Progress) {
			if p.Point != nil {
				r.record(pointEvent(*p.Point))
			}
			meter.update(p)
		},
	}
}

// record writes an event to the metrics and, as it happens, to the JSON output.
func (r *runner) record(e event) {
	r.log(e)
	r.emit(e)
	if r.json {
		_ = r.flush() // a reader that has left is no reason to lose the run; the last flush reports it
	}
}

func (r *runner) log(e event) {
	_, err := r.folder.metrics.Write(e.line())
	r.checkMetrics(err)
}

func (r *runner) checkMetrics(err error) {
	if err != nil && !r.metricsLost {
		r.metricsLost = true
		r.note(fmt.Sprintf("the metrics are incomplete: %v", err))
	}
}

// finish saves whatever model a run has given, even if it also failed, and then says how it went.
func (r *runner) finish(result *train.Result, trials []model.Trial, runErr error) error {
	path := r.folder.file(model.FileName)
	if result == nil {
		return r.withAdvice(runErr)
	}
	if err := result.Model.Save(path); err != nil {
		return r.withAdvice(err)
	}
	reported := r.saveReport(result, trials)
	if runErr != nil {
		return fmt.Errorf("%w; the model is in %s", runErr, path)
	}
	r.record(doneEvent(result, r.splits, path))
	os.Remove(r.folder.file(model.CheckpointName))
	r.summarise(result, reported)
	return nil
}

func (r *runner) saveReport(result *train.Result, trials []model.Trial) (saved bool) {
	page := report.Run{Title: filepath.Base(r.folder.path), Model: result.Model, History: result.History, Trials: trials}
	page.Evaluation, page.On, page.Rows = result.Test, "test", r.splits.Test
	if result.Test == nil {
		page.Evaluation, page.On, page.Rows = result.Validation, "validation", r.splits.Validation
	}
	err := report.Save(r.folder.file(reportName), page)
	if err != nil {
		r.note(fmt.Sprintf("the model is saved, but not its report: %v", err))
	}
	return err == nil
}

func (r *runner) withAdvice(err error) error {
	switch {
	case !r.folder.has(model.CheckpointName):
		return err
	case errors.As(err, new(train.DivergedError)), errors.Is(err, train.ErrDataChanged):
		return fmt.Errorf("%w; a new run can start from its last checkpoint with --init %s", err, quoted(r.folder.file(model.CheckpointName)))
	}
	return fmt.Errorf("%w; go on from the checkpoint with: train resume %s", err, quoted(r.folder.path))
}

func (r *runner) summarise(result *train.Result, reported bool) {
	h := result.History
	took := time.Duration(h.Seconds * float64(time.Second))
	precision := time.Millisecond
	if took < 10*precision {
		precision = time.Microsecond
	}
	r.printf("Trained %s steps in %v on %s", count(h.Steps), took.Round(precision), result.Device.ID)
	if h.Kept != h.Steps {
		r.printf(", and kept the weights of step %s, which had the lowest validation loss", count(h.Kept))
	}
	if h.RefitRows > 0 {
		r.printf(", twice: without the validation rows to measure on them, then on all %s rows for the saved model", count(h.RefitRows))
	}
	r.printf(".\n")
	for i, e := range []*model.Evaluation{result.Validation, result.Test} {
		if e != nil {
			r.printf("%-20s %s (%s of %s), loss %.4f\n", []string{"Validation", "Test"}[i]+" accuracy:",
				r.bold(percent(e.Accuracy())), count(e.Correct), count(e.Rows), e.Loss)
		}
	}
	r.printf("Model:  %s\n", r.folder.file(model.FileName))
	if reported {
		r.printf("Report: %s\n", r.folder.file(reportName))
	}
	input := "FILE"
	if result.Model.Encoding.Image() {
		input = "IMAGE"
	}
	r.printf("Next:   %s predict %s %s\n", quoted(os.Args[0]), quoted(r.folder.path), input)
}

func (r *runner) close() {
	if r.folder != nil && r.folder.metrics != nil {
		r.folder.release()
	}
	if r.opened != nil {
		r.opened.Close()
	}
}
