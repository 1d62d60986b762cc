package graph

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// Open stands for a dimension, usually the batch, whose size is taken from what is fed.
const Open = -1

// Shape lists a node's dimensions. A scalar has none.
type Shape []int

func (s Shape) String() string {
	dims := make([]string, len(s))
	for i, d := range s {
		dims[i] = strconv.Itoa(d)
		if d == Open {
			dims[i] = "?"
		}
	}
	return "[" + strings.Join(dims, ", ") + "]"
}

func listShapes(shapes []Shape) string {
	names := make([]string, len(shapes))
	for i, s := range shapes {
		names[i] = s.String()
	}
	return strings.Join(names, " and ")
}

// size is the number of elements, or Open.
func (s Shape) size() int {
	if slices.Contains(s, Open) {
		return Open
	}
	n := 1
	for _, d := range s {
		n *= d
	}
	return n
}

// exceeds reports whether the known dimensions hold more than limit elements, without overflowing.
func (s Shape) exceeds(limit int) bool {
	for _, d := range s {
		if d > 0 {
			limit /= d
		}
	}
	return limit == 0
}

// last is the size of the last dimension, and 1 for a scalar.
func (s Shape) last() int {
	if len(s) == 0 {
		return 1
	}
	return s[len(s)-1]
}

// padded puts ones in front of a shape, up to a rank.
func (s Shape) padded(rank int) Shape { return append(slices.Repeat(Shape{1}, rank-len(s)), s...) }

// axis turns an axis that may count back from the end into an index.
func (s Shape) axis(axis int) (int, error) {
	if axis < -len(s) || axis >= len(s) {
		return 0, fmt.Errorf("there is no axis %d", axis)
	}
	return (axis + len(s)) % len(s), nil
}

// fits reports whether two dimensions can turn out equal.
func fits(a, b int) bool { return a == b || a == Open || b == Open }

// given infers a shape that was stated outright.
func given(shape Shape) func([]Shape) (Shape, error) {
	shape = slices.Clone(shape)
	return func([]Shape) (Shape, error) {
		if slices.ContainsFunc(shape, func(d int) bool { return d < 1 && d != Open }) {
			return nil, fmt.Errorf("the shape %v has a dimension below 1", shape)
		}
		return shape, nil
	}
}

// likeInput infers the shape of input i.
func likeInput(i int) func([]Shape) (Shape, error) {
	return func(in []Shape) (Shape, error) { return in[i], nil }
}

// broadcastShape infers by NumPy's rule: shapes line up at their ends, and a 1 stretches to fit.
func broadcastShape(in []Shape) (Shape, error) {
	rank := max(len(in[0]), len(in[1]))
	out, other := in[0].padded(rank), in[1].padded(rank)
	for i, d := range other {
		switch {
		case d == 1:
		case out[i] == 1 || out[i] == Open:
			out[i] = d
		case !fits(out[i], d):
			return nil, errors.New("the shapes do not broadcast")
		}
	}
	return out, nil
}

// admits reports whether two shapes can turn out equal.
func (s Shape) admits(other Shape) bool { return slices.EqualFunc(s, other, fits) }
