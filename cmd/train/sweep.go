package main

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/kiln/kiln/train"
	"github.com/kiln/kiln/train/model"
)

func sweepCommand(c *console) *cobra.Command {
	r, recipe := &runner{console: c}, &recipeFlags{}
	command := &cobra.Command{
		Use:   "sweep",
		Short: "Train many models and keep the best",
		Long: `Train a model for every combination of the numeric flags' values, rank them by validation accuracy,
and save the best. Linear models that differ only in --lr and --weight-decay train as one.`,
		Example:     "  train sweep --lr 0.03,0.1,0.3,1 --weight-decay 0,1e-5,1e-4\n  train sweep --model mlp --batch 50,200 --seed 1,2,3",
		Args:        arguments,
		Annotations: map[string]string{forgotten: "data"},
		RunE: func(command *cobra.Command, _ []string) error {
			base, axes, err := recipe.build(command)
			if err != nil {
				return err
			}
			defer r.close()
			if err := r.prepare(command, base); err != nil {
				return err
			}
			swept, err := train.Sweep(command.Context(), r.splits, base, axes, r.options(0))
			if swept == nil {
				return err
			}
			r.ranking(swept.Trials)
			return r.finish(swept.Best, swept.Trials, err)
		},
	}
	r.source.register(command)
	recipe.register(command, true)
	r.register(command)
	return command
}

func (r *runner) ranking(trials []model.Trial) {
	head := []string{"rank"}
	for _, choice := range trials[0].Choices {
		head = append(head, choice.Setting)
	}
	rows := [][]string{append(head, "accuracy", "loss")}
	for i, t := range trials {
		row, e := []string{strconv.Itoa(i + 1)}, event{"event", "result", "lr", t.Rate, "seed", t.Seed}
		for _, choice := range t.Choices {
			row = append(row, strconv.FormatFloat(choice.Value, 'g', 10, 64))
			if key := strings.ReplaceAll(choice.Setting, "-", "_"); !slices.Contains(e, any(key)) {
				e = append(e, key, choice.Value)
			}
		}
		if t.Failure == "" {
			row = append(row, percent(t.Accuracy), fmt.Sprintf("%.4g", t.Loss))
			e = append(e, "validation_accuracy", t.Accuracy, "validation_loss", t.Loss)
		} else {
			row, e = append(row, "diverged"), append(e, "error", t.Failure)
		}
		rows = append(rows, row)
		r.record(e)
	}
	r.printf("%s\n\n", table(">", rows))
}
