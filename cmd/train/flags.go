package main

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/kiln/kiln/device"
	"github.com/kiln/kiln/train"
	"github.com/kiln/kiln/train/model"
)

// deviceFlags chooses where to compute.
type deviceFlags struct {
	name           string
	fallback, fuse bool
	threads        int
}

func (d *deviceFlags) register(command *cobra.Command, usual string) {
	flags := command.Flags()
	flags.SortFlags = false
	choiceFlag(command, &d.name, "device", usual, "where to compute", "auto", "cpu", "cuda", "cuda:N", "reference")
	flags.BoolVar(&d.fallback, "fallback", true, "with --device=cuda and no GPU or driver, use the CPU")
	flags.BoolVar(&d.fuse, "fuse", true, "merge operations; --fuse=false runs one kernel for each")
	flags.IntVar(&d.threads, "threads", 0, "CPU threads (default: the cores allowed)")
}

func (d *deviceFlags) open(c *console) (device.Device, error) {
	return train.Open(d.name, train.OpenOptions{Threads: d.threads, NoFallback: !d.fallback, Note: c.note})
}

// choiceFlag adds a flag whose help and completion list its choices.
func choiceFlag[T ~string](command *cobra.Command, value *T, name, usual, usage string, choices ...string) {
	*value = T(usual)
	command.Flags().Var(word[T]{value}, name, usage+": "+strings.Join(choices, ", "))
	cobra.CheckErr(command.RegisterFlagCompletionFunc(name, cobra.FixedCompletions(choices, cobra.ShellCompDirectiveNoFileComp)))
}

type word[T ~string] struct{ value *T }

func (w word[T]) String() string { return string(*w.value) }
func (w word[T]) Type() string   { return "NAME" }

func (w word[T]) Set(text string) error {
	*w.value = T(text)
	return nil
}

// recipeFlags defines the model and its training.
type recipeFlags struct {
	recipe      train.Recipe
	numbers     []*numberFlag
	shuffle     bool
	centre      bool
	classWeight string
	init        string
}

// register adds the flags. With lists, a numeric flag takes several values.
func (r *recipeFlags) register(command *cobra.Command, lists bool) {
	flags := command.Flags()
	choiceFlag(command, &r.recipe.Preset, "model", "", "a preset, which gives the flags below their defaults", train.Presets()...)
	flags.Var(layersFlag{&r.recipe.Layers}, "layers", "hidden layers, such as conv:32x5,relu,pool:2,dense:128,tanh,dropout:0.5")
	choiceFlag(command, &r.recipe.Loss, "loss", "", "the cross-entropy to lower", "softmax", "sigmoid")
	choiceFlag(command, &r.recipe.Optimizer, "optimizer", "", "the update rule", "sgd", "momentum", "adam", "adamw")
	choiceFlag(command, &r.recipe.Schedule, "schedule", "", "the course of the learning rate", "constant", "cosine", "onecycle")
	for _, n := range train.Numbers() {
		flag := &numberFlag{Number: n, list: lists}
		flags.Var(flag, n.Name, n.Usage)
		r.numbers = append(r.numbers, flag)
	}
	flags.BoolVar(&r.centre, "centre", false, "standardise pixels by their mean and deviation")
	choiceFlag(command, &r.classWeight, "class-weight", "none", "how classes weigh in the loss", "none", "balanced")
	flags.BoolVar(&r.shuffle, "shuffle", true, "reshuffle each epoch; --shuffle=false takes rows in file order")
	flags.StringVar(&r.init, "init", "", "start from a Kiln model, or a PyTorch state_dict saved as a safetensors `FILE`")
}

// build gives the recipe, and an axis for each flag with several values.
func (r *recipeFlags) build(command *cobra.Command) (recipe train.Recipe, axes []train.Axis, err error) {
	recipe = r.recipe
	for _, n := range r.numbers {
		if len(n.values) > 1 {
			axes = append(axes, train.Axis{Setting: n.Name, Values: n.values})
		}
		if n.values != nil {
			if err := n.Number.Set(&recipe, n.values[0]); err != nil {
				return recipe, nil, err
			}
		}
	}
	if command.Flags().Changed("centre") {
		recipe.Centre = &r.centre
	}
	recipe.Balanced = r.classWeight == "balanced"
	if !recipe.Balanced && r.classWeight != "none" {
		return recipe, nil, usageErrorf("there is no class-weight %q: choose from none, balanced", r.classWeight)
	}
	recipe.InOrder = !r.shuffle
	if err = recipe.Validate(); err == nil && r.init != "" {
		recipe.Init, err = model.LoadStart(r.init)
	}
	return recipe, axes, err
}

type layersFlag struct{ *model.Layers }

func (l layersFlag) Set(text string) error { return l.UnmarshalText([]byte(text)) }
func (layersFlag) Type() string            { return "LIST" }

// numberFlag is one of a recipe's numbers, or in a sweep a list of them.
type numberFlag struct {
	train.Number
	list   bool
	values []float64
}

func (n *numberFlag) String() string { return "" }

func (n *numberFlag) Type() string {
	name := "X"
	if n.Whole {
		name = "N"
	}
	if n.list {
		return name + ",..."
	}
	return name
}

func (n *numberFlag) Set(text string) error {
	if !n.list && strings.Contains(text, ",") {
		return fmt.Errorf("it takes one number, without commas; only 'train sweep' takes lists")
	}
	n.values = nil
	for item := range strings.SplitSeq(text, ",") {
		value, err := strconv.ParseFloat(strings.TrimSpace(item), 64)
		if err != nil {
			return fmt.Errorf("%q is not a number", item)
		}
		if err := n.Number.Set(new(train.Recipe), value); err != nil {
			return err
		}
		n.values = append(n.values, value)
	}
	return nil
}
