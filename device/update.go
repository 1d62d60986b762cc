package device

import "math"

// Update is one optimizer step on Len weights, as PyTorch defines it. With the weight w, its
// gradient g, t = step + 1 and r = Rate·Schedule.Factor(step):
//
//	SGD       g += Decay·w;    w −= r·g
//	Momentum  g += Decay·w;    m = β₁·m + g;  w −= r·m
//	Adam      g += Decay·w;    m = β₁·m + (1−β₁)·g;  v = β₂·v + (1−β₂)·g²
//	                           w −= r/(1−β₁ᵗ) · m / (√v/√(1−β₂ᵗ) + ε)
//	AdamW     w −= r·Decay·w;  then as Adam, with g unchanged
//
// A new m or v smaller than [TinyState] becomes zero, before it is used.
//
// The weights may be those of several models side by side, as [_, Models, Cols], each with its own
// Rate and Decay. With one model Cols is Len.
type Update struct {
	Weights, Grad Value
	First, Second Value // m and v, or None where the rule has no use for them
	Rate, Decay   Value // [Models]
	Step          Value // a Counter
	Len           int
	Models, Cols  int
	Optimizer
}

// TinyState bounds optimizer state away from the subnormal numbers, which Intel processors are slow on.
const TinyState = 1e-30

// Optimizer holds the settings of an [Update] that are fixed for a whole run.
type Optimizer struct {
	Rule                  Rule
	Beta1, Beta2, Epsilon float64
	Schedule              Schedule
}

// Rule is a way to turn gradients into steps.
type Rule int

// The rules of [Update].
const (
	SGD Rule = iota
	Momentum
	Adam
	AdamW
)

func (r Rule) String() string { return [...]string{"sgd", "momentum", "adam", "adamw"}[r] }

// States is the number of arrays that the rule keeps beside the weights: none, m, or m and v.
func (r Rule) States() int { return min(int(r), 2) }

// Corrections gives Adam's 1 − β₁ᵗ and 1 − β₂ᵗ for a step counted from 0.
func (o Optimizer) Corrections(step int64) (first, second float64) {
	t := float64(step + 1)
	return 1 - math.Pow(o.Beta1, t), 1 - math.Pow(o.Beta2, t)
}

// Schedule varies the learning rate over a run. The zero value keeps it constant.
type Schedule struct {
	Curve  Curve
	Steps  int64   // the length of the run
	Warmup float64 // the share of the run in which OneCycle rises
}

// Curve is the shape of a [Schedule].
type Curve int

// Cosine is PyTorch's CosineAnnealingLR. OneCycle is its OneCycleLR, without cycling the momentum.
const (
	Constant Curve = iota
	Cosine
	OneCycle
)

func (c Curve) String() string { return [...]string{"constant", "cosine", "onecycle"}[c] }

// Factor is the share of the full rate that applies in a step counted from 0.
func (s Schedule) Factor(step int64) float64 {
	const first, last = 1.0 / 25, 1.0 / 25 / 1e4
	t, peak := float64(step), s.Warmup*float64(s.Steps)-1
	switch {
	case s.Curve == Constant:
		return 1
	case s.Curve == Cosine:
		return ease(1, 0, t/float64(s.Steps))
	case t < peak:
		return ease(first, 1, t/peak)
	default:
		return ease(1, last, (t-peak)/(float64(s.Steps-1)-peak))
	}
}

// ease goes from one value to another along half a cosine, and stays there.
func ease(from, to, progress float64) float64 {
	return to + (from-to)*(1+math.Cos(math.Pi*min(progress, 1)))/2
}

// Operands implements [Op].
func (o Update) Operands() (writes, reads []Value) {
	return []Value{o.Weights, o.First, o.Second}, []Value{o.Grad, o.Rate, o.Decay, o.Step}
}
