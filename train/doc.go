// Package train fits classifiers to labelled data, evaluates them, and predicts with them, on an
// NVIDIA GPU or the CPU.
//
// A [Recipe] defines a model and how to train it; whatever it leaves unset is chosen to suit the data.
// [Fit] trains it, [Sweep] trains many variants at once, and [Resume] takes up an interrupted run.
// [Evaluate] scores a model, and a [Predictor] answers with it.
//
// Data comes from package mnist, from files through package read, or from memory through package data.
// Package model saves and loads the result. For a loss or a training loop of your own, see package graph.
//
// The CUDA back end is part of a program built with the cuda tag; without it there is no cgo.
package train
