//go:build !cuda

package train_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"path/filepath"

	"github.com/kiln/kiln/mnist"
	"github.com/kiln/kiln/train"
	"github.com/kiln/kiln/train/data"
	"github.com/kiln/kiln/train/model"
)

// Define a net, fit it, and evaluate it.
func Example() {
	ctx := context.Background()
	digits, err := mnist.Load()
	check(err)

	recipe := train.Recipe{
		Layers: model.Layers{model.Dense(128), model.ReLU(), model.Dropout(0.1)},
		Epochs: 2, Optimizer: train.Adam, Rate: 0.005, Schedule: train.Cosine,
	}
	result, err := train.Fit(ctx, digits, recipe, train.Options{
		EvalEvery: 550,
		Progress: func(p train.Progress) {
			if p.Point != nil {
				fmt.Printf("step %d of %d\n", p.Point.Step, p.Steps)
			}
		},
	})
	check(err)

	scores, err := train.Evaluate(ctx, result.Model, digits.Test, train.Options{})
	check(err)
	fmt.Println("over 96%:", scores.Accuracy() > 0.96)
	// Output:
	// step 550 of 1100
	// step 1100 of 1100
	// over 96%: true
}

// Train on rows in memory, save the model, and answer with it elsewhere.
func ExamplePredictor() {
	fruit, err := data.FromFeatures(
		[]float32{ // grams, and length in millimetres
			5, 20, 7, 24, 4, 19,
			150, 75, 180, 82, 140, 70,
			120, 190, 135, 210, 110, 175,
		},
		[]string{"cherry", "cherry", "cherry", "apple", "apple", "apple", "banana", "banana", "banana"})
	check(err)
	splits, err := data.Prepare(fruit, nil, data.Holdout{None: true})
	check(err)
	result, err := train.Fit(context.Background(), splits, train.Recipe{}, train.Options{})
	check(err)

	folder, err := os.MkdirTemp("", "fruit")
	check(err)
	defer os.RemoveAll(folder)
	path := filepath.Join(folder, "fruit.safetensors")
	check(result.Model.Save(path))

	predictor, err := train.LoadPredictor(path)
	check(err)
	defer predictor.Close()
	answer, err := predictor.Classify([]float32{125, 200})
	check(err)
	fmt.Println(answer.Class)
	// Output: banana
}

// Linear models that differ in their rate and weight decay train as one.
func ExampleSweep() {
	digits, err := mnist.Load()
	check(err)
	swept, err := train.Sweep(context.Background(), digits, train.Recipe{Steps: 500}, []train.Axis{
		{Setting: "lr", Values: []float64{0.003, 0.03, 0.3}},
		{Setting: "weight-decay", Values: []float64{0, 0.1}},
	}, train.Options{})
	check(err)
	fmt.Println(len(swept.Trials), "models; the best has", swept.Trials[0].Choices)
	// Output: 6 models; the best has [{lr 0.3} {weight-decay 0}]
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
