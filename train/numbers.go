package train

import (
	"math"
	"slices"
	"strconv"
)

// Number is one of a [Recipe]'s numeric settings, which a sweep can vary.
type Number struct {
	Name  string // as the command's flag is named
	Usage string
	Whole bool

	span span
	get  func(*Recipe) (value float64, set bool)
	set  func(*Recipe, float64)
}

// span is the range of a Number.
type span struct {
	words    string
	contains func(float64) bool
}

func upTo(words string, low, high float64) span {
	return span{words, func(x float64) bool { return x >= low && x <= high }}
}

var (
	positive = upTo("above 0, and within float32's range", math.SmallestNonzeroFloat32, math.MaxFloat32)
	share    = span{"at least 0 and below 1", func(x float64) bool { return x >= 0 && float32(x) < 1 }}
)

// maxSteps keeps a position in the stream of batches, step × batch, within an int64.
const maxSteps = 1 << 32

var numbers = []Number{
	plain("steps", "length of the run, in steps", upTo("from 1 to 2³²", 1, maxSteps), func(r *Recipe) *int { return &r.Steps }),
	plain("epochs", "length of the run, in passes over the data", positive, func(r *Recipe) *float64 { return &r.Epochs }),
	plain("batch", "rows in a step", upTo("from 1 to 2²⁴", 1, 1<<24), func(r *Recipe) *int { return &r.Batch }),
	plain("lr", "learning rate", positive, func(r *Recipe) *float64 { return &r.Rate }),
	optional("beta1", "momentum, or Adam's first beta", share, func(r *Recipe) **float64 { return &r.Beta1 }),
	optional("beta2", "Adam's second beta", share, func(r *Recipe) **float64 { return &r.Beta2 }),
	optional("warmup", "share of the run in which onecycle rises", share, func(r *Recipe) **float64 { return &r.Warmup }),
	optional("weight-decay", "weight decay", upTo("at least 0, and within float32's range", 0, math.MaxFloat32),
		func(r *Recipe) **float64 { return &r.WeightDecay }),
	optional("patience", "stop after this many epochs without a lower validation loss; 0 never stops early",
		upTo("from 0 to 2³²", 0, maxSteps), func(r *Recipe) **int { return &r.Patience }),
	optional("label-smoothing", "share of each target spread over all classes", share, func(r *Recipe) **float64 { return &r.Smoothing }),
	optional("shift", "move images at random by up to this many pixels", upTo("from 0 to 10,000", 0, 1e4), func(r *Recipe) **float64 { return &r.Shift }),
	optional("rotate", "turn images at random by up to this many degrees", upTo("from 0 to 180", 0, 180), func(r *Recipe) **float64 { return &r.Rotate }),
	optional("zoom", "scale images at random by up to this share", upTo("from 0 to 0.9", 0, 0.9), func(r *Recipe) **float64 { return &r.Zoom }),
	optional("seed", "seed of the first weights, the shuffle, dropout and augmentation",
		upTo("from 0 to 2⁵³ − 1", 0, 1<<53-1), func(r *Recipe) **uint64 { return &r.Seed }),
}

// Numbers lists the numeric settings.
func Numbers() []Number { return slices.Clone(numbers) }

// Set gives a recipe's setting a value, if it is in range.
func (n Number) Set(r *Recipe, value float64) error {
	if n.set == nil {
		return settingErrorf("%q is not from Numbers", n.Name)
	}
	err := n.check(value)
	if err == nil {
		n.set(r, value)
	}
	return err
}

// Format writes a value of the setting as its flag takes it.
func (n Number) Format(value float64) string {
	if n.Whole {
		return strconv.FormatFloat(value, 'f', -1, 64)
	}
	return strconv.FormatFloat(value, 'g', -1, 64)
}

func (n Number) check(value float64) error {
	if !n.span.contains(value) {
		return settingErrorf("%s must be %s, not %v", n.Name, n.span.words, value)
	}
	if n.Whole && value != math.Trunc(value) {
		return settingErrorf("%s must be a whole number, not %v", n.Name, value)
	}
	return nil
}

type numeric interface{ int | uint64 | float64 }

func whole[T numeric]() bool { return T(1)/2 == 0 }

// plain describes a field that is unset while it is zero.
func plain[T numeric](name, usage string, s span, field func(*Recipe) *T) Number {
	return Number{
		Name: name, Usage: usage, Whole: whole[T](), span: s,
		get: func(r *Recipe) (float64, bool) { return float64(*field(r)), *field(r) != 0 },
		set: func(r *Recipe, value float64) { *field(r) = T(value) },
	}
}

// optional describes a field that is unset while it is nil.
func optional[T numeric](name, usage string, s span, field func(*Recipe) **T) Number {
	return Number{
		Name: name, Usage: usage, Whole: whole[T](), span: s,
		get: func(r *Recipe) (float64, bool) {
			if *field(r) == nil {
				return 0, false
			}
			return float64(**field(r)), true
		},
		set: func(r *Recipe, value float64) { *field(r) = new(T(value)) },
	}
}
