package device

import (
	"math"
	"unsafe"
)

// MaxLen is the most elements in any value but a data set, so kernels may index with 32 bits.
const MaxLen = math.MaxInt32

// Plan is one step of work: operations that run in order over flat, row-major arrays. Sizes
// belong to the operations, so a reshape costs nothing, and every size is at least 1.
//
// A scratch value is written by exactly one operation, before any reads it. An operation's output
// is never one of its inputs, except for the state that [Update], [Tally] and [Advance] change.
type Plan struct {
	Values []Storage // indexed by Value - 1
	Ops    []Op
	Fuse   bool // allows the back end to merge operations and drop the scratch between them
}

// Value names one of a plan's arrays.
type Value int

// None stands for an optional operand that is absent.
const None Value = 0

// Storage says what a value holds and where. With no Buffer and no Constant it is scratch, which
// the program owns and whose contents mean nothing between steps.
type Storage struct {
	Type     Type
	Len      int
	Buffer   Buffer    // the device's memory, at least Size bytes long
	Constant []float32 // fixed contents, Len long
}

// Size is the value's length in bytes.
func (s Storage) Size() int { return s.Len * s.Type.Size() }

// Scratch reports whether the value lives only within a step.
func (s Storage) Scratch() bool { return s.Buffer == nil && s.Constant == nil }

// Type is the type of a value's elements.
type Type int

// Operands are Float32 unless an operation says otherwise. That includes class labels and the
// results of comparisons.
const (
	Float32 Type = iota
	Byte         // a data set's pixels
	Counter      // an int64 count of the steps already done
	Running      // Totals
)

// Size is an element's length in bytes.
func (t Type) Size() int {
	return [...]int{Float32: 4, Byte: 1, Counter: 8, Running: int(unsafe.Sizeof(Totals{}))}[t]
}

// Op is one operation. Each is a struct of this package, held by value.
type Op interface {
	// Operands lists the values that the operation writes and those that it only reads.
	// Either list may hold None.
	Operands() (writes, reads []Value)
}

// Add appends a value to the plan.
func (p *Plan) Add(s Storage) Value {
	p.Values = append(p.Values, s)
	return Value(len(p.Values))
}

// At returns a value's storage.
func (p *Plan) At(v Value) *Storage { return &p.Values[v-1] }

func operands(out Value, in ...Value) (writes, reads []Value) { return []Value{out}, in }
