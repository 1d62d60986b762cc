package graph_test

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"gorgonia.org/tensor"

	"github.com/kiln/kiln/device"
	"github.com/kiln/kiln/device/cpu"
	"github.com/kiln/kiln/device/reference"
	. "github.com/kiln/kiln/train/graph" //nolint:revive // so that formulas read as formulas
)

func TestValues(t *testing.T) {
	m := Constant(floats([]float32{1, 5, 5, -2, 0, 3}, 2, 3))
	for name, c := range map[string]struct {
		node  *Node
		shape []int
		want  any
	}{
		"sum":            {Sum(m), nil, float32(12)},
		"mean of rows":   {Mean(m, -1), []int{2}, []float32{11.0 / 3, 1.0 / 3}},
		"max of columns": {Max(m, 0), []int{3}, []float32{1, 5, 5}},
		"argmax":         {ArgMax(m, 1), []int{2}, []int{1, 2}},
		"argmax of one":  {ArgMax(Reshape(m, 6, 1), 1), []int{6}, []int{0, 0, 0, 0, 0, 0}},
		"equal":          {Equal(m, Vector(1, 0, 5)), []int{2, 3}, []bool{true, false, true, false, true, false}},
		"cast":           {Cast(Greater(m, Scalar(1))), []int{2, 3}, []float32{0, 1, 1, 0, 0, 1}},
		"outer":          {Sub(Reshape(Vector(10, 20), 2, 1), Vector(1, 2)), []int{2, 2}, []float32{9, 8, 19, 18}},
		"constants":      {Div(Add(Scalar(1), Scalar(2)), Scalar(4)), nil, float32(0.75)},
		"squared error":  {SquaredError(m, Abs(m)), []int{2}, []float32{0, 16}},
		"tiny softplus":  {Softplus(Vector(-20, 100)), []int{2}, []float32{float32(math.Exp(-20)), 100}},
		"correct":        {Correct(m, Vector(1, 0)), []int{2}, []float32{1, 0}},
	} {
		got := run(t, NewSession(reference.New()), nil, c.node)[0]
		assert.Equal(t, c.want, got.Data(), name)
		assert.Equal(t, c.shape, append([]int(nil), got.Shape()...), name)
	}
}

func TestALabelThatIsNoClassCountsForNothing(t *testing.T) {
	dev, err := cpu.New(cpu.Options{})
	require.NoError(t, err)
	defer dev.Close()
	inf, nan := float32(math.Inf(1)), float32(math.NaN())
	labels := Vector(-1, -0.5, 0.25, 1.5, 2.75, 3, 1e9, inf, -inf, nan)
	for _, dev := range []device.Device{reference.New(), dev} {
		for _, o := range []Objective{{}, {Sigmoid: true, ClassWeights: []float32{1, 2, 3}}} {
			for _, row := range [][]float32{{1, 2, 0.5}, {-inf, -inf, nan}} {
				logits := Reshape(Vector(slices.Repeat(row, 10)...), 10, 3)
				losses := o.Loss(logits, labels)
				for _, got := range run(t, NewSession(dev), nil, losses, Correct(logits, labels), Gradients(Sum(losses), logits)[0]) {
					assert.Equal(t, make([]float32, got.Size()), valuesOf(got), "%v on %s, %+v", row, dev.Info().ID, o)
				}
			}
		}
	}
}

// Broadcasting and then summing is checked against index arithmetic, on random shapes.
func TestBroadcastsFollowNumPy(t *testing.T) {
	r := rand.New(rand.NewPCG(3, 4))
	for range 200 {
		var full, small Shape
		for range 1 + r.IntN(4) {
			size := 1 + r.IntN(3)
			full, small = append(full, size), append(small, []int{1, size}[r.IntN(2)])
		}
		a, b := spaced(r, tensor.Shape(full).TotalSize()), spaced(r, tensor.Shape(small).TotalSize())
		product, sums := make([]float32, len(a)), make([]float32, len(b))
		for i := range a {
			j, stride, rest := 0, 1, i
			for axis := len(full) - 1; axis >= 0; axis-- {
				j, stride, rest = j+rest%full[axis]%small[axis]*stride, stride*small[axis], rest/full[axis]
			}
			product[i], sums[j] = a[i]*b[j], sums[j]+a[i]
		}
		stretched := Reshape(Vector(b...), small...)
		y := Mul(stretched, Reshape(Vector(a...), full...))
		got := run(t, NewSession(reference.New()), nil, y, Gradients(Sum(y), stretched)[0])
		require.Equal(t, product, valuesOf(got[0]), "%v and %v", small, full)
		require.InDeltaSlice(t, sums, valuesOf(got[1]), 1e-5, "%v and %v", small, full)
	}
}

func TestAnOpenDimensionTakesAnySizeAndAnyView(t *testing.T) {
	x := Placeholder("x", Open, 2)
	mean, s := Mean(x, 0), NewSession(reference.New())
	for rows := 1; rows < 50; rows++ { // more shapes than a session keeps compiled
		all := tensor.New(tensor.WithShape(2, 50), tensor.WithBacking(tensor.Range(tensor.Int, 0, 100)))
		require.NoError(t, all.T())
		view, err := all.Slice(tensor.S(0, rows))
		require.NoError(t, err)
		middle := float32(rows-1) / 2
		assert.Equal(t, []float32{middle, 50 + middle}, valuesOf(run(t, s, Feeds{x: view}, mean)[0]))
	}
}

func TestARunSeesVariablesAsTheyWereBeforeItsStep(t *testing.T) {
	w, rate := Variable("w", floats([]float32{1, -2}, 2)), Placeholder("rate")
	loss, descent := Sum(Square(w)), GradientDescent(0)
	descent.Rate = rate
	s := NewSession(reference.New())
	got := run(t, s, Feeds{rate: tensor.New(tensor.FromScalar(0.25))}, descent.Minimize(loss), loss, w)
	assert.Nil(t, got[0])
	assert.Equal(t, []float32{5}, valuesOf(got[1]))
	assert.Equal(t, []float32{1, -2}, valuesOf(got[2]))
	assert.Equal(t, []float32{0.5, -1}, valuesOf(run(t, s, nil, w)[0]))
	assert.Equal(t, []float32{1, -2}, valuesOf(run(t, NewSession(reference.New()), nil, w)[0]), "each session has its own")

	v := Zeros("v", 2)
	require.NoError(t, s.Set(v, floats([]float32{7, 8}, 2)))
	run(t, s, nil, Assign(v, w), Assign(w, v))
	assert.Equal(t, []float32{7, 8}, valuesOf(run(t, s, nil, w)[0]))
	assert.Equal(t, []float32{0.5, -1}, valuesOf(run(t, s, nil, v)[0]))
}

func TestResidentDataNeedsNoFeeding(t *testing.T) {
	step, totals := Counter(), Totals(1)
	rows := Batches{Step: step, Size: 2}.Scaled(Data([]byte{1, 2, 3, 4, 5}, 5), 10, 1)
	s := NewSession(reference.New())
	p, err := s.Compile(nil, rows, Tally{Totals: totals, Step: step, Limit: 5}.Add(rows, nil))
	require.NoError(t, err)
	defer p.Close()
	last := make([]float32, 2)
	require.NoError(t, p.Run(3))
	require.NoError(t, p.Fetch(rows, last))
	assert.Equal(t, []float32{51, 11}, last)
	counted, err := s.Read(totals)
	require.NoError(t, err)
	assert.Equal(t, []device.Totals{{Loss: 155, Rows: 5}}, device.View[device.Totals](counted))

	p.Close()
	require.EqualError(t, p.Run(1), "the program is closed")
	require.Error(t, p.Fetch(rows, last))
}

func TestFrozenWeightsNeverChange(t *testing.T) {
	values := []float32{1, -2}
	frozen, w, s := Frozen(values, 2), Zeros("w", 2), NewSession(reference.New())
	run(t, s, nil, GradientDescent(0.5).Minimize(Sum(Square(Sub(w, frozen)))))
	assert.Equal(t, values, valuesOf(run(t, s, nil, w)[0]))
	require.Error(t, s.Set(frozen, floats([]float32{7, 8}, 2)))
	require.Error(t, Assign(frozen, w).Err())
	assert.Equal(t, []float32{1, -2}, valuesOf(run(t, s, nil, frozen)[0]))
}

func TestAFeedOfMegabytesArrivesWhole(t *testing.T) {
	dev, err := cpu.New(cpu.Options{})
	require.NoError(t, err)
	defer dev.Close()
	x, values := Placeholder("x", Open), tensor.Range(tensor.Float32, 0, 600_001).([]float32)
	assert.True(t, slices.Equal(values, valuesOf(run(t, NewSession(dev), Feeds{x: floats(values, len(values))}, x)[0])))
}

func TestMistakesAreErrors(t *testing.T) {
	x, w, images := Placeholder("x", Open, 3), Zeros("w", 4, 2), Placeholder("images", Open, 2, 2, 1)
	other := Placeholder("other", Open, 3)
	fed := Feeds{x: tensor.Ones(tensor.Float32, 2, 3), other: tensor.Ones(tensor.Float32, 5, 3)}
	for want, node := range map[string]*Node{
		"matmul of [?, 3] and [4, 2]: the inner dimensions differ": Sum(MatMul(x, w)),
		"add of [?, 3] and [4, 2]: the shapes do not broadcast":    Add(x, w),
		"add of [2, 3] and [5, 3]":                                 Add(x, other),
		"there is no axis 2":                                       Sum(x, 2),
		"the numbers of elements differ":                           Reshape(w, Open, 3),
		"only one dimension may be open":                           Reshape(w, Open, Open),
		"the filter is larger than the image":                      Conv(images, Zeros("f", 3, 3, 1, 1), Valid),
		"the numbers of channels differ":                           Conv(images, Zeros("f", 1, 1, 2, 1), Same),
		"the window is larger than the image":                      MaxPool(images, 3),
		"the targets and the outputs differ in shape":              SquaredError(Reshape(Sum(w, 1), 4, 1), Sum(w, 1)),
		"the placeholder images [?, 2, 2, 1] was not fed":          Sum(images),
		"a loss must be a scalar":                                  GradientDescent(1).Minimize(w),
		"no gradient for any variable":                             GradientDescent(1).Minimize(Sum(ArgMax(w, 0))),
		"relu-grad cannot be differentiated":                       Gradients(Sum(Gradients(Sum(ReLU(w)), w)[0]), w)[0],
		"dropout needs a Counter as input 2":                       Dropout(x, 0.5, w, 1),
		"the rate 1 is not":                                        Dropout(x, 1, Counter(), 1),
		"a class's weight is -1":                                   Objective{ClassWeights: []float32{1, -1}}.Loss(w, Sum(w, 1)),
		"was given an action":                                      Sum(Assign(w, w)),
		"cannot fetch a Counter":                                   Counter(),
		"more than 2147483647 elements":                            Zeros("huge", 1<<20, 1<<20, 1<<30),
		"a node is nil":                                            Log(nil),
		"has a dimension below 1":                                  Vector(),
	} {
		_, err := NewSession(reference.New()).Run(fed, node)
		require.ErrorContains(t, err, want)
	}

	s := NewSession(reference.New())
	_, err := s.Run(Feeds{x: tensor.Ones(tensor.Float32, 2, 4)}, x)
	require.EqualError(t, err, "the placeholder x [?, 3] cannot take [2, 4]")
	_, err = s.Run(Feeds{w: tensor.Ones(tensor.Float32, 4, 2)}, w)
	require.ErrorContains(t, err, "not a placeholder")
	require.ErrorContains(t, s.Set(w, tensor.Ones(tensor.Float32, 2, 4)), "cannot set w [4, 2] to a tensor of shape [2, 4]")
	s.Close()
	_, err = s.Run(nil, w)
	require.EqualError(t, err, "the session is closed")
}
