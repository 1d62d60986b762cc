package graph

import (
	"fmt"
	"slices"
)

// Gradients gives the gradient of a scalar loss with respect to each of some nodes. It is zero for a
// node that the loss does not depend on.
func Gradients(loss *Node, of ...*Node) []*Node {
	found, err := backpropagate(loss, of)
	gradients := make([]*Node, len(of))
	for i, n := range of {
		switch {
		case err != nil:
			gradients[i] = failed(err)
		case found[n] != nil:
			gradients[i] = found[n]
		default:
			gradients[i] = broadcastLike(Scalar(0), n)
		}
	}
	return gradients
}

// backpropagate applies each operation's gradient rule, from the loss back to the sources.
func backpropagate(loss *Node, sources []*Node) (map[*Node]*Node, error) {
	if err := loss.Err(); err != nil {
		return nil, err
	}
	if len(loss.shape) != 0 {
		return nil, fmt.Errorf("a loss must be a scalar, and %v is not: take its Mean", loss)
	}
	order, varies := ancestors(loss), map[*Node]bool{}
	for _, n := range order {
		varies[n] = slices.Contains(sources, n) || slices.ContainsFunc(n.inputs, func(in *Node) bool { return varies[in] })
	}
	gradients := map[*Node]*Node{loss: Scalar(1)}
	add := func(to, g *Node) {
		if g != nil && gradients[to] != nil {
			gradients[to] = Add(gradients[to], g)
		} else if g != nil {
			gradients[to] = g
		}
	}
	for _, n := range slices.Backward(order) {
		for i, in := range n.inputs {
			if gradients[n] == nil || !varies[in] {
				continue
			}
			if n.gradient == nil {
				return nil, fmt.Errorf("%s cannot be differentiated", n.name)
			}
			add(in, n.gradient(n, gradients[n], i))
		}
	}
	// A node that a stable logarithm went round has its share too, now that it cannot be carried back twice.
	for _, n := range order {
		if n.logOf != nil && gradients[n] != nil {
			add(n.logOf, Div(gradients[n], n.logOf))
		}
	}
	return gradients, nil
}
