package train

import (
	"github.com/kiln/kiln/device"
	"github.com/kiln/kiln/train/graph"
	"github.com/kiln/kiln/train/model"
)

// net is a model's layers as a graph. Linear models may stand side by side in one, as a wider layer.
type net struct {
	stages    model.Stages
	sigmoid   bool
	models    int
	layouts   []layout
	variables []*graph.Node // one for each layout
}

// newNet gives a session variables for some copies of a model. They start from its weights, or as zeros
// if it has none.
func newNet(session *graph.Session, m *model.Model, copies int) (*net, error) {
	n, err := buildNet(m, copies, func(l layout) (*graph.Node, error) { return graph.Zeros(l.Name, l.onDevice...), nil })
	if err != nil || m.Weights == nil {
		return n, err
	}
	return n, n.write(session, n.variables, m, "")
}

// frozenNet is a trained model's net, to run but not to train.
func frozenNet(m *model.Model) (*net, error) {
	return buildNet(m, 1, func(l layout) (*graph.Node, error) {
		values, err := m.Values(l.Parameter)
		if err != nil {
			return nil, err
		}
		return graph.Frozen(l.toDevice(values), l.onDevice...), nil
	})
}

func buildNet(m *model.Model, copies int, variable func(layout) (*graph.Node, error)) (*net, error) {
	stages, err := m.Stages()
	if err != nil {
		return nil, err
	}
	n := &net{stages: stages, sigmoid: m.Sigmoid, models: copies, layouts: layoutsOf(stages, copies)}
	for _, l := range n.layouts {
		v, err := variable(l)
		if err != nil {
			return nil, err
		}
		n.variables = append(n.variables, v)
	}
	return n, nil
}

// write fills variables that are laid out as the net's from a model's tensors, whose names have a suffix.
func (n *net) write(session *graph.Session, variables []*graph.Node, from *model.Model, suffix string) error {
	for i, l := range n.layouts {
		values, err := from.Values(model.Parameter{Name: l.Name + suffix, Shape: l.Shape})
		if err != nil {
			return err
		}
		if err := session.Write(variables[i], device.Bytes(l.toDevice(values))); err != nil {
			return err
		}
	}
	return nil
}

// dropper applies the dropout of stage i. Outside training it is nil.
type dropper func(x *graph.Node, rate float32, i int) *graph.Node

// logits runs a batch through the layers, to give [batch, models, outputs].
func (n *net) logits(x *graph.Node, dropout dropper) *graph.Node {
	next := n.variables
	for i, s := range n.stages {
		switch s.Kind {
		case model.DenseKind:
			x = graph.MatMul(graph.Reshape(x, graph.Open, s.In.Len()), next[0])
		case model.ConvKind:
			x = graph.Conv(x, next[0], graph.Padding(!s.Valid))
		case model.PoolKind:
			x = graph.MaxPool(x, s.Size)
		case model.ReLUKind:
			x = graph.ReLU(x)
		case model.SigmoidKind:
			x = graph.Sigmoid(x)
		case model.TanhKind:
			x = graph.Tanh(x)
		case model.DropoutKind:
			if dropout != nil && s.Rate > 0 {
				x = dropout(x, s.Rate, i)
			}
		}
		if s.Name != "" {
			x, next = graph.Add(x, next[1]), next[2:]
		}
	}
	return graph.Reshape(x, graph.Open, n.models, n.outputs())
}

func (n *net) outputs() int { return n.stages[len(n.stages)-1].Size }

// probabilities turns one model's logits into [batch, classes].
func (n *net) probabilities(logits *graph.Node) *graph.Node {
	logits = graph.Reshape(logits, graph.Open, n.outputs())
	switch {
	case n.outputs() == 1:
		return graph.Sigmoid(graph.Mul(logits, graph.Vector(-1, 1)))
	case n.sigmoid: // each score over their sum, safe where all are tiny
		shares := graph.Softmax(graph.Log(graph.Sigmoid(logits)))
		// Large logits all round to a score of 1. Those behind lose a last digit, so that the largest still wins.
		behind := graph.Greater(graph.Reshape(graph.Max(logits, 1), graph.Open, 1), logits)
		return graph.Mul(shares, graph.Add(graph.Mul(behind, graph.Scalar(-0x1p-21)), graph.Scalar(1)))
	}
	return graph.Softmax(logits)
}

// rowFloats bounds the activations that one row leaves in a forward pass.
func rowFloats(stages model.Stages, models int) int {
	floats := stages[0].In.Len()
	for _, s := range stages {
		floats += s.Out.Len() * models
		if s.Name != "" { // its bias is added in a second array
			floats += s.Out.Len() * models
		}
	}
	return floats
}
