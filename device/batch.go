package device

// Order says which rows of a data set make up each step's batch. Row i of the batch is at position
// step·Batch + i of an endless stream of epochs, so no batch is short.
type Order struct {
	Step    Value // a Counter
	Rows    int   // in the data set
	Batch   int
	Shuffle bool // take random.Rows(…, Seed); otherwise the position modulo Rows
	Seed    uint64
}

// Gather copies a step's rows from Data [Rows, Width] to Out [Batch, Width], as x·Scale + Shift.
// Data is Float32 or Byte. It may be longer than [MaxLen], and it never changes, so a back end may
// study it at load.
type Gather struct {
	Out, Data Value
	Order
	Width        int
	Scale, Shift float32
}

// Warp moves, turns and scales each image at random, to augment the data.
//
// With u(j) = random.Draw(Seed, step).Signed(4·image + j), the angle is a = u(0)·Rotate and the
// scale s = 1 + u(1)·Zoom. The output pixel at (x, y) from the image's centre is the input,
// interpolated bilinearly, at
//
//	(x·cos a − y·sin a)/s + u(2)·Shift, (x·sin a + y·cos a)/s + u(3)·Shift
//
// from the centre. Pixels outside the image are Fill.
type Warp struct {
	Out, X Value
	Step   Value // a Counter
	Images
	Shift  float32 // in pixels
	Rotate float32 // in radians
	Zoom   float32
	Fill   float32
	Seed   uint64
}

// Advance adds one to a Counter.
type Advance struct{ Step Value }

// Operands implements [Op].
func (o Gather) Operands() (writes, reads []Value) { return operands(o.Out, o.Data, o.Step) }

// Operands implements [Op].
func (o Warp) Operands() (writes, reads []Value) { return operands(o.Out, o.X, o.Step) }

// Operands implements [Op].
func (o Advance) Operands() (writes, reads []Value) { return operands(o.Step) }
