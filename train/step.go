package train

import (
	"math"

	"github.com/kiln/kiln/device"
	"github.com/kiln/kiln/train/data"
	"github.com/kiln/kiln/train/graph"
)

// step is one training step as a graph: take a batch, score it, and move the weights.
type step struct {
	counter, totals *graph.Node
	actions         []*graph.Node
}

// newStep builds the step for a net's models, whose recipes differ at most in their rate and decay.
func newStep(n *net, encoding *data.Encoding, rows resident, recipes []Recipe) step {
	r, s := recipes[0], step{counter: graph.Counter(), totals: graph.Totals(n.models)}

	batches := graph.Batches{Step: s.counter, Size: r.Batch, Shuffle: !r.InOrder, Seed: r.stream(shuffleStream, 0)}
	x, labels := rows.batch(batches, encoding)
	if r.augments() {
		warp := graph.Warp{Shift: float32(*r.Shift), Rotate: float32(*r.Rotate * math.Pi / 180), Zoom: float32(*r.Zoom)}
		_, warp.Fill = encoding.PixelScale() // black
		x = warp.Apply(x, s.counter, r.stream(warpStream, 0))
	}
	logits := n.logits(x, func(x *graph.Node, rate float32, i int) *graph.Node {
		return graph.Dropout(x, rate, s.counter, r.stream(dropoutStream, i))
	})

	objective := graph.Objective{Sigmoid: n.sigmoid, Smoothing: float32(*r.Smoothing)}
	if r.Balanced {
		objective.ClassWeights = balancedWeights(rows.Dataset)
	}
	losses := objective.Loss(logits, labels)
	// The models share no weights, so each gets the gradient of its own mean from the sum of them all.
	loss := graph.Sum(graph.Mean(losses, 0))

	s.actions = []*graph.Node{
		graph.Tally{Totals: s.totals, Step: s.counter}.Add(losses, nil),
		optimizerOf(recipes, s.counter).Minimize(loss),
	}
	return s
}

func optimizerOf(recipes []Recipe, counter *graph.Node) graph.Optimizer {
	var rates, decays []float32
	for _, r := range recipes {
		rates, decays = append(rates, float32(r.Rate)), append(decays, float32(*r.WeightDecay))
	}
	r := recipes[0]
	o := graph.NewOptimizer(rules[r.Optimizer], 0)
	o.Rate, o.Decay, o.Step = graph.Vector(rates...), graph.Vector(decays...), counter
	o.Beta1, o.Beta2 = *r.Beta1, *r.Beta2
	o.Schedule = device.Schedule{Curve: curves[r.Schedule], Steps: int64(r.Steps), Warmup: *r.Warmup}
	return o
}

// balancedWeights gives each class the same total weight, and the rows a mean weight of 1.
func balancedWeights(d *data.Dataset) []float32 {
	counts, weights := d.Counts(), make([]float32, len(d.Classes))
	for class, count := range counts {
		weights[class] = float32(float64(d.Len()) / float64(len(counts)*max(count, 1)))
	}
	return weights
}
