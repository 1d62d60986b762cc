package main

import (
	"github.com/spf13/cobra"

	"github.com/kiln/kiln/train"
)

func trainCommand(c *console) *cobra.Command {
	r, recipe := &runner{console: c}, &recipeFlags{}
	command := &cobra.Command{
		Use:   "train",
		Short: "Train a classifier on an NVIDIA GPU or the CPU",
		Long: `Train a classifier on an NVIDIA GPU or the CPU.

With no flags it trains softmax regression on MNIST, which is built in. On your own data, whatever you
leave unset is chosen to suit it, and printed.`,
		Example: `  train                                   softmax regression on MNIST: 92%
  train --model fast                      a convolutional net: 99%
  train --data churn.csv --label churned  a table
  train --data photos/                    a folder for each class
  train --layers dense:512,relu,dropout:0.2 --epochs 5 --optimizer adamw --lr 0.002`,
		Args: arguments,
		RunE: func(command *cobra.Command, _ []string) error {
			wanted, _, err := recipe.build(command)
			if err != nil {
				return err
			}
			defer r.close()
			if err := r.prepare(command, wanted); err != nil {
				return err
			}
			wanted.Refit = wanted.Rate == 0 && wanted.Steps == 0 && wanted.Epochs == 0 // what is set is obeyed exactly
			result, err := train.Fit(command.Context(), r.splits, wanted, r.options(0))
			return r.finish(result, nil, err)
		},
	}
	r.source.register(command)
	recipe.register(command, false)
	r.register(command)
	r.registerCheckpoints(command)
	return command
}
