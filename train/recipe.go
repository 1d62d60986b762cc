package train

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/kiln/kiln/device"
	"github.com/kiln/kiln/train/model"
)

// Recipe is a model and the way to train it. What is set is obeyed exactly. What is left at its zero
// value comes from the preset, or is chosen to suit the data. A setting for which zero is a real
// choice is a pointer: write WeightDecay: new(0.01).
type Recipe struct {
	// Preset is one of [Presets]. Without one, Layers train as "mlp" does; without those too, photos
	// get "convnet" and other data "softmax".
	Preset string `json:"preset"`

	Layers model.Layers `json:"layers,omitzero"` // hidden; the output layer follows from the classes
	Loss   Loss         `json:"loss"`
	Centre *bool        `json:"centre"` // standardise pixels by their mean and deviation

	Steps  int     `json:"steps"` // the length of the run; or, instead:
	Epochs float64 `json:"epochs,omitzero"`
	Batch  int     `json:"batch"`

	Optimizer   Optimizer `json:"optimizer"`
	Rate        float64   `json:"lr"`    // the learning rate, at the schedule's peak
	Beta1       *float64  `json:"beta1"` // the momentum, or Adam's first beta
	Beta2       *float64  `json:"beta2"`
	WeightDecay *float64  `json:"weight_decay"`
	Schedule    Schedule  `json:"schedule"`
	Warmup      *float64  `json:"warmup"` // the share of the run in which OneCycle rises

	// Patience, if not 0, stops the run after that many epochs without a lower validation loss, and
	// keeps the weights that had the lowest.
	Patience *int `json:"patience"`

	Smoothing *float64 `json:"label_smoothing"`
	Balanced  bool     `json:"balanced"` // weigh each class in the loss by the inverse of its share

	// Images are moved at random by up to this many pixels, degrees, and share of their size.
	Shift  *float64 `json:"shift"`
	Rotate *float64 `json:"rotate"`
	Zoom   *float64 `json:"zoom"`

	Seed    *uint64 `json:"seed"`     // 1 unless set
	InOrder bool    `json:"in_order"` // take rows in order, wrapping round, with no shuffle

	// Refit lets [Fit] train a linear model on a small set a second time, on the validation rows too, if they
	// are the default tenth. The result has the second model, and the validation figures of the first, which
	// never saw those rows. It is cleared where it does not apply, with Init, and in a sweep.
	Refit bool `json:"refit,omitzero"`

	// Init, if set, gives the first weights: see [model.LoadStart]. A Kiln model also gives its layers,
	// and the data must have its encoding and classes.
	Init *model.Model `json:"-"`
}

// Loss is the way that a model's outputs are scored.
type Loss string

// Sigmoid scores each class on its own, as logistic regression does.
const (
	Softmax Loss = "softmax"
	Sigmoid Loss = "sigmoid"
)

// Optimizer is a rule for updating weights, as PyTorch defines it.
type Optimizer string

// The optimizers.
const (
	SGD      Optimizer = "sgd"
	Momentum Optimizer = "momentum"
	Adam     Optimizer = "adam"
	AdamW    Optimizer = "adamw"
)

// Schedule is the course of the learning rate over a run.
type Schedule string

// Cosine falls to zero. OneCycle rises from a twenty-fifth of the rate, and then falls to almost zero.
const (
	Constant Schedule = "constant"
	Cosine   Schedule = "cosine"
	OneCycle Schedule = "onecycle"
)

var (
	losses = map[Loss]bool{Softmax: false, Sigmoid: true}
	rules  = map[Optimizer]device.Rule{SGD: device.SGD, Momentum: device.Momentum, Adam: device.Adam, AdamW: device.AdamW}
	curves = map[Schedule]device.Curve{Constant: device.Constant, Cosine: device.Cosine, OneCycle: device.OneCycle}
)

// SettingError is a mistake in what the caller asked for, rather than in the data or the machine.
type SettingError struct{ error }

func (e SettingError) Unwrap() error { return e.error }

func settingErrorf(format string, args ...any) error {
	return SettingError{fmt.Errorf(format, args...)}
}

// Validate finds the mistakes in a recipe that show without the data.
func (r Recipe) Validate() error {
	for _, n := range numbers {
		if value, set := n.get(&r); set {
			if err := n.check(value); err != nil {
				return err
			}
		}
	}
	if r.Steps != 0 && r.Epochs != 0 {
		return settingErrorf("give the steps or the epochs, not both")
	}
	return cmp.Or(
		oneOf("model", r.Preset, presets), oneOf("loss", r.Loss, losses),
		oneOf("optimizer", r.Optimizer, rules), oneOf("schedule", r.Schedule, curves),
	)
}

func oneOf[K ~string, V any](name string, choice K, choices map[K]V) error {
	if _, ok := choices[choice]; ok || choice == "" {
		return nil
	}
	var names []string
	for _, k := range slices.Sorted(maps.Keys(choices)) {
		names = append(names, string(k))
	}
	return settingErrorf("there is no %s %q: choose from %s", name, choice, strings.Join(names, ", "))
}

// or fills in what a recipe leaves unset from another.
func (r Recipe) or(other Recipe) Recipe {
	if r.Steps != 0 || r.Epochs != 0 {
		other.Steps, other.Epochs = 0, 0
	}
	for _, n := range numbers {
		if _, set := n.get(&r); !set {
			if value, set := n.get(&other); set {
				n.set(&r, value)
			}
		}
	}
	if r.Layers == nil {
		r.Layers = slices.Clone(other.Layers)
	}
	if r.Centre == nil && other.Centre != nil {
		r.Centre = new(*other.Centre)
	}
	r.Loss = cmp.Or(r.Loss, other.Loss)
	r.Optimizer, r.Schedule = cmp.Or(r.Optimizer, other.Optimizer), cmp.Or(r.Schedule, other.Schedule)
	return r
}

// linear reports whether the model has no weights but its output layer's.
func (r Recipe) linear() bool {
	return !slices.ContainsFunc(r.Layers, func(l model.Layer) bool { return l.Kind == model.DenseKind || l.Kind == model.ConvKind })
}

func (r Recipe) augments() bool { return *r.Shift != 0 || *r.Rotate != 0 || *r.Zoom != 0 }

// idle reports whether a resolved recipe has no use for one of its numbers.
func (r Recipe) idle(number string) bool {
	states := rules[r.Optimizer].States()
	return number == "beta1" && states < 1 || number == "beta2" && states < 2 || number == "warmup" && r.Schedule != OneCycle
}

// settings lists, for people, those of a resolved recipe's settings that have an effect.
func (r Recipe) settings() (list []model.Setting) {
	add := func(matters bool, name string, value any) {
		if matters {
			list = append(list, model.Setting{Name: name, Value: fmt.Sprint(value)})
		}
	}
	usual := presets[r.Preset].Layers // with other layers, the preset's name would mislead
	add(usual == nil || slices.Equal(usual, r.Layers), "model", r.Preset)
	add(r.Loss != Softmax, "loss", r.Loss)
	add(true, "optimizer", r.Optimizer)
	add(r.Schedule != Constant, "schedule", r.Schedule)
	for _, n := range numbers {
		value, _ := n.get(&r)
		add(!r.idle(n.Name) && (value != 0 || n.Name == "seed"), n.Name, n.Format(value))
	}
	add(*r.Centre, "centre", true)
	add(r.Balanced, "class-weight", "balanced")
	add(r.InOrder, "shuffle", false)
	return list
}
