package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/kiln/kiln/train"
	"github.com/kiln/kiln/train/model"
)

func resumeCommand(c *console) *cobra.Command {
	r := &runner{console: c}
	command := &cobra.Command{
		Use:   "resume RUN",
		Short: "Continue an interrupted run",
		Long: `Continue an interrupted run from its checkpoint. On the same device it ends on the same model as an
unbroken run. It reads the data again, and refuses it if it has changed.`,
		Example: "  train resume runs/cnn-1\n  train resume runs/cnn-1 --device cpu",
		Args:    arguments,
		RunE: func(command *cobra.Command, args []string) error {
			f := &folder{path: filepath.Clean(args[0])}
			if name := filepath.Base(f.path); name == model.CheckpointName || name == model.FileName {
				f.path = filepath.Dir(f.path)
			}
			if !f.has(model.CheckpointName) {
				return c.nothingToResume(f)
			}
			if err := f.claim(); err != nil {
				return err
			}
			r.folder = f
			defer r.close()
			from, err := r.reload(command)
			if err != nil {
				return err
			}
			c.note(fmt.Sprintf("resuming at step %s of %s", count(from.Step), count(from.Recipe.Steps)))
			result, err := train.Resume(command.Context(), from, r.splits, r.options(from.Step))
			return r.finish(result, nil, err)
		},
	}
	r.device.register(command, "")
	command.Flag("device").Usage += " (default: the run's own, or the CPU if that is gone)"
	for _, p := range r.source.paths() {
		command.Flags().String(p.flag, "", "the new `PATH` of the run's --"+p.flag+", if it has moved")
	}
	r.registerCheckpoints(command)
	return command
}

// reload reads a run's checkpoint, and gets its data and a device again.
func (r *runner) reload(command *cobra.Command) (*train.Checkpoint, error) {
	from, err := train.LoadCheckpoint(r.folder.path)
	if err != nil {
		return nil, err
	}
	kept := remembered{Source: &r.source, EvalEvery: &r.evalEvery}
	_ = json.Unmarshal(from.Source, &kept) // a checkpoint saved from Go has none of this
	for _, p := range r.source.paths() {
		if moved := command.Flag(p.flag); moved.Changed {
			*p.value = moved.Value.String()
		}
	}
	if r.source.Data == "" {
		return nil, usageErrorf("the checkpoint does not say where its data is: name it with --data")
	}
	if r.device.name == "" {
		r.device.name = from.Device
		if strings.HasPrefix(from.Device, "cuda") {
			r.device.name = "auto" // cards may be numbered otherwise now
		}
	}
	if !command.Flags().Changed("fuse") {
		r.device.fuse = !from.Unfused
	}
	var like *model.Model
	if r.source.Encoded {
		like = from.Model
	}
	return from, r.load(command.Context(), like)
}

func (c *console) nothingToResume(f *folder) error {
	if _, err := os.Stat(f.path); err != nil {
		return fmt.Errorf("there is no checkpoint yet, nor any run: %w", err)
	}
	if f.inUse() {
		return fmt.Errorf("%s is in use by another run", f.path)
	}
	if !f.has(model.FileName) {
		return fmt.Errorf("there is no checkpoint yet in %s: start the run again", f.path)
	}
	c.note(fmt.Sprintf("there is nothing to resume: the run has saved its model, %s", f.file(model.FileName)))
	metrics, _ := os.ReadFile(f.file(metricsName))
	if i := bytes.LastIndex(metrics, []byte(`{"event":"done"`)); i >= 0 && c.json {
		_, err := c.out.Write(metrics[i:])
		return err
	}
	return nil
}
