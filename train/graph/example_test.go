package graph_test

import (
	"fmt"
	"log"

	"github.com/kiln/kiln/mnist"
	"github.com/kiln/kiln/train"
	"github.com/kiln/kiln/train/graph"
)

// Softmax regression on MNIST, fed a batch at a time.
func Example() {
	digits, err := mnist.Load()
	check(err)
	dev, err := train.Open("auto", train.OpenOptions{})
	check(err)
	defer dev.Close()

	x := graph.Placeholder("x", graph.Open, 784)
	wanted := graph.Placeholder("wanted", graph.Open, 10)
	w, b := graph.Zeros("w", 784, 10), graph.Zeros("b", 10)
	y := graph.Softmax(graph.Add(graph.MatMul(x, w), b))

	crossEntropy := graph.Mean(graph.Neg(graph.Sum(graph.Mul(wanted, graph.Log(y)), 1)))
	step := graph.GradientDescent(0.5).Minimize(crossEntropy)

	session := graph.NewSession(dev)
	defer session.Close()
	batches := digits.Train.Batches(1)
	for range 1000 {
		images, labels := batches.Next(100)
		_, err := session.Run(graph.Feeds{x: images, wanted: labels}, step)
		check(err)
	}

	accuracy := graph.Mean(graph.Cast(graph.Equal(graph.ArgMax(y, 1), graph.ArgMax(wanted, 1))))
	images, labels := digits.Test.Tensors()
	results, err := session.Run(graph.Feeds{x: images, wanted: labels}, accuracy)
	check(err)
	fmt.Printf("%.2f\n", results[0].ScalarValue())
	// Output: 0.92
}

// A loss of one's own, differentiated like any other: Huber's, which lets an outlier pull only so hard.
func Example_ownLoss() {
	dev, err := train.Open("cpu", train.OpenOptions{})
	check(err)
	defer dev.Close()

	x, y := graph.Vector(1, 2, 3, 4, 5), graph.Vector(2, 4, 600, 8, 10)
	slope := graph.Zeros("slope", 1)
	miss := graph.Abs(graph.Sub(graph.Mul(slope, x), y))
	near := graph.Minimum(miss, graph.Scalar(1))
	huber := graph.Mean(graph.Add(graph.Div(graph.Square(near), graph.Scalar(2)), graph.Sub(miss, near)))

	session := graph.NewSession(dev)
	defer session.Close()
	program, err := session.Compile(nil, graph.GradientDescent(0.05).Minimize(huber))
	check(err)
	defer program.Close()
	check(program.Run(200))

	results, err := session.Run(nil, graph.Sum(slope))
	check(err)
	fmt.Printf("%.1f\n", results[0].ScalarValue())
	// Output: 2.1
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
