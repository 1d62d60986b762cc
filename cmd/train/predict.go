package main

import (
	"errors"
	"fmt"
	"iter"
	"slices"

	"github.com/spf13/cobra"

	"github.com/kiln/kiln/train"
	"github.com/kiln/kiln/train/model"
	"github.com/kiln/kiln/train/read"
)

func predictCommand(c *console) *cobra.Command {
	var from source
	var on deviceFlags
	var fit string
	out := &answers{console: c}
	command := &cobra.Command{
		Use:   "predict MODEL INPUT...",
		Short: "Classify images, folders, or the rows of a table or array",
		Long: `Classify images, folders of them, or the rows of a table or array; "-" is standard input.
MODEL is a run's folder or its model.safetensors. Answers come in the order of the input.`,
		Example: `  train predict runs/fast-1 seven.jpg
  train predict runs/convnet-1 new-photos/ --top 3
  train predict runs/fast-2 test.csv --csv --header ImageId,Label > submission.csv`,
		Args: arguments,
		RunE: func(command *cobra.Command, args []string) error {
			if err := out.check(command); err != nil {
				return err
			}
			m, err := model.Load(args[0])
			if err != nil {
				return err
			}
			if err := setFit(m, fit); err != nil {
				return err
			}
			dev, err := on.open(c)
			if err != nil {
				return err
			}
			defer dev.Close()
			p, err := train.NewPredictor(m, train.Options{Device: dev, Unfused: !on.fuse})
			if err != nil {
				return err
			}
			defer p.Close()
			options := from.options(c, m)
			options.Stdin, options.Progress = command.InOrStdin(), nil
			return predict(p, read.Inputs(command.Context(), args[1:], options), out)
		},
	}
	flags := command.Flags()
	flags.IntVar(&out.top, "top", 0, "give the `K` likeliest classes (default: one, or all with --json)")
	flags.BoolVar(&out.csv, "csv", false, "write CSV: the input and its label, and with --top the probabilities")
	flags.StringSliceVar(&out.header, "header", nil, "`NAMES` for the first two columns of the CSV (default: input,label)")
	choiceFlag(command, &fit, "fit", "", "find a drawn digit in each image, or only resize it (default: as the model says)", "digit", "resize")
	from.registerSkipBad(command)
	on.register(command, "cpu")
	return command
}

func setFit(m *model.Model, fit string) error {
	switch {
	case fit == "":
		return nil
	case fit != "digit" && fit != "resize":
		return usageErrorf("there is no fit %q: choose from digit, resize", fit)
	case !m.Encoding.Image():
		return usageErrorf("--fit is for images, and the model takes %v", &m.Encoding)
	}
	m.Encoding.FitDigits = fit == "digit"
	return nil
}

// predict answers each batch as it comes, so that a pipe sees results before its input ends.
func predict(p *train.Predictor, batches iter.Seq2[read.Batch, error], out *answers) error {
	out.begin(p.Classes())
	var probabilities []float32
	for batch, err := range batches {
		if err != nil {
			return err
		}
		classes := len(out.classes)
		probabilities = slices.Grow(probabilities[:0], len(batch.Names)*classes)[:len(batch.Names)*classes]
		if err := p.PredictEncoded(probabilities, batch.Rows); err != nil {
			if bad, ok := errors.AsType[train.RowError](err); ok {
				err = fmt.Errorf("%s: %w", batch.Names[bad.Row], bad.Err)
			}
			return err
		}
		for i, name := range batch.Names {
			out.write(name, probabilities[i*classes:][:classes])
		}
		batch.Recycle()
		if err := out.flush(); err != nil {
			return err
		}
	}
	return nil
}
