package device

// Unary applies a function to each of Len elements.
type Unary struct {
	Out, X Value
	Len    int
	Fn     UnaryFn
}

// UnaryFn is a function of one number.
type UnaryFn int

// The functions of [Unary]. Each gives NaN for NaN, so that divergence reaches the loss.
const (
	Identity UnaryFn = iota
	ReLU
	Sigmoid
	Tanh
	Exp
	Log
	Sqrt
)

func (f UnaryFn) String() string {
	return [...]string{"identity", "relu", "sigmoid", "tanh", "exp", "log", "sqrt"}[f]
}

// Binary applies a function to each of Len pairs of elements.
type Binary struct {
	Out, A, B Value
	Len       int
	Fn        BinaryFn
}

// BinaryFn is a function of two numbers.
type BinaryFn int

// The functions of [Binary]. Comparisons give 1 or 0. The last three carry a gradient a back
// through an activation whose output was b.
const (
	Add BinaryFn = iota
	Sub
	Mul
	Div
	Max
	Equal
	Greater
	ReLUGrad    // a if b > 0, else 0
	SigmoidGrad // a·b·(1 − b)
	TanhGrad    // a·(1 − b²)
)

func (f BinaryFn) String() string {
	return [...]string{
		"add", "sub", "mul", "div", "max", "equal", "greater", "relu-grad", "sigmoid-grad", "tanh-grad",
	}[f]
}

// Affine is Out = X·Scale + Shift.
type Affine struct {
	Out, X       Value
	Len          int
	Scale, Shift float32
}

// Dropout zeroes element i where random.Draw(Seed, step).Bits(i) < random.Threshold(Rate), and
// divides the others by 1 − Rate. Applied to a gradient in the same step, it is its own gradient.
type Dropout struct {
	Out, X Value
	Step   Value // a Counter
	Len    int
	Rate   float32 // in [0, 1)
	Seed   uint64
}

// Axis views an array as Outer × Count × Inner, to work along its middle dimension.
type Axis struct{ Outer, Count, Inner int }

// Broadcast repeats X [Outer, Inner] to fill Out [Outer, Count, Inner].
type Broadcast struct {
	Out, X Value
	Axis
}

// Reduce folds X [Outer, Count, Inner] into Out [Outer, Inner]. A Sum with Outer = 1 is the
// gradient of [BiasAdd].
type Reduce struct {
	Out, X Value
	Axis
	Fn ReduceFn
}

// ReduceFn is a way to fold many numbers into one.
type ReduceFn int

// The functions of [Reduce]. A NaN counts as the largest.
const (
	Sum ReduceFn = iota
	Largest
	ArgMax // the first index of the largest
)

func (f ReduceFn) String() string { return [...]string{"sum", "largest", "argmax"}[f] }

// Operands implements [Op].
func (o Unary) Operands() (writes, reads []Value) { return operands(o.Out, o.X) }

// Operands implements [Op].
func (o Binary) Operands() (writes, reads []Value) { return operands(o.Out, o.A, o.B) }

// Operands implements [Op].
func (o Affine) Operands() (writes, reads []Value) { return operands(o.Out, o.X) }

// Operands implements [Op].
func (o Dropout) Operands() (writes, reads []Value) { return operands(o.Out, o.X, o.Step) }

// Operands implements [Op].
func (o Broadcast) Operands() (writes, reads []Value) { return operands(o.Out, o.X) }

// Operands implements [Op].
func (o Reduce) Operands() (writes, reads []Value) { return operands(o.Out, o.X) }
