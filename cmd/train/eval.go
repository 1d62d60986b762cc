package main

import (
	"fmt"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/kiln/kiln/train"
	"github.com/kiln/kiln/train/model"
)

// maxMatrix is the most classes whose confusion matrix is printed. With more, the commonest mistakes are.
const maxMatrix = 50

func evalCommand(c *console) *cobra.Command {
	var from source
	var on deviceFlags
	command := &cobra.Command{
		Use:   "eval MODEL",
		Short: "Score a model: accuracy, a per-class table and the confusion matrix",
		Long: `Score a model on labelled data: on its test part if it has one, and otherwise on all of it.
MODEL is a run's folder or its model.safetensors.`,
		Example:     "  train eval runs/softmax-1\n  train eval runs/softmax-2 --data holdout.csv --json",
		Args:        arguments,
		Annotations: map[string]string{forgotten: "data"},
		RunE: func(command *cobra.Command, args []string) error {
			m, err := model.Load(args[0])
			if err != nil {
				return err
			}
			dev, err := on.open(c)
			if err != nil {
				return err
			}
			defer dev.Close()
			rows, err := from.labelled(command.Context(), c, m)
			if err != nil {
				return err
			}
			e, err := train.Evaluate(command.Context(), m, rows, train.Options{Device: dev, Unfused: !on.fuse})
			if err == nil {
				c.printEvaluation(e)
				c.emit(evaluationEvent(e))
			}
			return err
		},
	}
	from.registerLabelled(command)
	on.register(command, "cpu")
	return command
}

func (c *console) printEvaluation(e *model.Evaluation) {
	baseline, commonest := e.Baseline()
	c.printf("Accuracy           %s (%s of %s)\n", c.bold(percent(e.Accuracy())), count(e.Correct), count(e.Rows))
	c.printf("Majority baseline  %s (always %s)\n", percent(baseline), printable(commonest))
	c.printf("Balanced accuracy  %s\nMacro F1           %.4f\nLoss               %.4f\n", percent(e.BalancedAccuracy()), e.MacroF1(), e.Loss)

	rows := [][]string{{"class", "rows", "precision", "recall", "F1"}}
	for _, s := range e.PerClass() {
		rows = append(rows, []string{s.Class, count(s.Rows), percent(s.Precision()), percent(s.Recall()), fmt.Sprintf("%.4f", s.F1())})
	}
	c.printf("\n%s\n", table("<>", rows))

	if len(e.Classes) > maxMatrix {
		rows = [][]string{{"class", "answer", "rows"}}
		wrong := e.Confusions()
		for _, o := range wrong[:min(len(wrong), 20)] {
			rows = append(rows, []string{e.Name(o.Actual), e.Name(o.Predicted), count(e.Confusion[o])})
		}
		c.printf("\nThe commonest confusions:\n%s\n", table("<<>", rows))
		return
	}
	rows = [][]string{{""}}
	for actual, counts := range matrix(e) {
		rows[0] = append(rows[0], fmt.Sprintf("%.12s", e.Classes[actual]))
		row := []string{e.Classes[actual]}
		for _, n := range counts {
			row = append(row, strconv.Itoa(n))
		}
		rows = append(rows, row)
	}
	c.printf("\nConfusion matrix, with a row for each true class and a column for each answer:\n%s\n", table("<>", rows))
}

func matrix(e *model.Evaluation) [][]int {
	counts := make([][]int, len(e.Classes))
	for actual := range counts {
		for predicted := range e.Classes {
			counts[actual] = append(counts[actual], e.Confusion[model.Outcome{Actual: actual, Predicted: predicted}])
		}
	}
	return counts
}

func evaluationEvent(e *model.Evaluation) event {
	var classes []event
	for _, s := range e.PerClass() {
		classes = append(classes, event{"class", s.Class, "rows", s.Rows, "precision", s.Precision(), "recall", s.Recall(), "f1", s.F1()})
	}
	baseline, _ := e.Baseline()
	result := event{
		"event", "evaluation", "accuracy", e.Accuracy(), "loss", e.Loss, "balanced_accuracy", e.BalancedAccuracy(),
		"macro_f1", e.MacroF1(), "baseline", baseline, "correct", e.Correct, "rows", e.Rows, "unseen", e.Unseen, "classes", classes,
	}
	if len(e.Classes) <= 1000 {
		result = append(result, "confusion", matrix(e))
	}
	return result
}
