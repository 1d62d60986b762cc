package graph

import (
	"cmp"
	"errors"
	"slices"

	"github.com/kiln/kiln/device"
)

// Optimizer is a way to lower a loss. [device.Update] gives the formulas, which are PyTorch's.
type Optimizer struct {
	device.Optimizer

	// Rate and Decay are scalars, which may be fed. To train several models side by side, make both
	// vectors: each variable's last dimension is then split evenly among the models.
	Rate, Decay *Node

	// Step is the [Counter] that schedules and Adam's corrections go by. If it is nil they have their own.
	Step *Node
}

// GradientDescent steps against the gradient at a fixed rate.
func GradientDescent(rate float32) Optimizer { return NewOptimizer(device.SGD, rate) }

// NewOptimizer gives a rule its usual settings: a momentum of 0.9, betas of 0.9 and 0.999, a constant
// rate, and no weight decay except for AdamW's 0.01.
func NewOptimizer(rule device.Rule, rate float32) Optimizer {
	o := Optimizer{
		Optimizer: device.Optimizer{Rule: rule, Beta1: 0.9, Beta2: 0.999, Epsilon: 1e-8},
		Rate:      Scalar(rate), Decay: Scalar(0),
	}
	if rule == device.AdamW {
		o.Decay = Scalar(0.01)
	}
	return o
}

// Minimize is a node that, when run, takes one step on every variable that the loss depends on.
// Other nodes in the same run see the variables as they were before the step.
func (o Optimizer) Minimize(loss *Node) *Node {
	if err := cmp.Or(loss.Err(), o.check()); err != nil {
		return failed(err)
	}
	variables := slices.DeleteFunc(State(loss), func(n *Node) bool { return !n.state.trainable })
	gradients, err := backpropagate(loss, variables)
	if err != nil {
		return failed(err)
	}
	if o.Step == nil {
		o.Step = Counter()
	}
	var updates []*Node
	takes := map[int]kind{}
	for _, v := range slices.Backward(variables) {
		if gradients[v] != nil {
			takes[len(updates)] = action
			updates = append(updates, o.update(v, gradients[v]))
		}
	}
	if updates == nil {
		return failed(errors.New("minimize: the loss has no gradient for any variable"))
	}
	return apply(operation{
		name: "minimize", kind: action, takes: takes, infer: given(nil),
		lower: func(l *lowering, _ *Node) operand {
			for _, update := range updates {
				l.operand(update)
			}
			return operand{}
		},
	}, updates...)
}

func (o Optimizer) check() error {
	switch s := o.Schedule; {
	case o.Rule < device.SGD || o.Rule > device.AdamW || s.Curve < device.Constant || s.Curve > device.OneCycle:
		return errors.New("minimize: there is no such rule or schedule")
	case !(o.Beta1 >= 0 && o.Beta1 < 1 && o.Beta2 >= 0 && o.Beta2 < 1):
		return errors.New("minimize: the betas must be at least 0 and below 1")
	case s.Curve != device.Constant && (s.Steps < 1 || !(s.Warmup >= 0 && s.Warmup < 1)):
		return errors.New("minimize: a schedule needs its number of steps, and a warm-up of at least 0 and below 1")
	}
	return nil
}

func (o Optimizer) update(weights, gradient *Node) *Node {
	inputs := []*Node{weights, gradient, o.Rate, o.Decay, o.Step}
	moments := len(inputs)
	for _, name := range []string{".first", ".second"}[:o.Rule.States()] {
		inputs = append(inputs, stateful(weights.name+name, numbers, weights.shape, state{}))
	}
	return apply(operation{
		name: "update " + weights.name, kind: action, takes: map[int]kind{4: counter},
		infer: func(in []Shape) (Shape, error) {
			if models := in[2].size(); models != in[3].size() || models == Open || in[0].last()%models != 0 {
				return nil, errors.New("it takes one rate and one decay for each model")
			}
			return nil, nil
		},
		lower: func(l *lowering, n *Node) operand {
			op := device.Update{
				Weights: l.value(weights), Grad: l.value(gradient), Rate: l.value(o.Rate), Decay: l.value(o.Decay),
				Step: l.counter(o.Step), Len: l.size(weights), Models: l.size(o.Rate), Optimizer: o.Optimizer,
			}
			op.Cols = op.Len
			if op.Models > 1 {
				op.Cols = weights.shape.last() / op.Models
			}
			if len(n.inputs) > moments {
				op.First = l.value(n.inputs[moments])
			}
			if len(n.inputs) > moments+1 {
				op.Second = l.value(n.inputs[moments+1])
			}
			l.updates = append(l.updates, op)
			return operand{}
		},
	}, inputs...)
}
