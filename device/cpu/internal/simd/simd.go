// Package simd holds the inner loops of the CPU back end, once for each instruction set.
//
// Each kernel is defined by the Go function of the same name in this package, which also serves the
// processors that have no assembly. The generator in _gen writes the AVX2 and AVX-512 forms from one
// description. They may round differently from Go and from each other, but within a set an element's
// bits depend only on its own operands: never on its place in a tile, nor on how a job is cut up.
//
// The assembly checks no bounds. The Go forms do, and every test runs on them too.
package simd

import "github.com/kiln/kiln/device"

//go:generate go run -C _gen . -out kernels_amd64.s -stubs kernels_amd64.go -pkg simd

// Set is the kernels of one instruction set.
type Set struct {
	Name  string
	Lanes int // floats in a vector
	Panel int // columns that Dense takes in one pass

	Dense  func(t Target, a Table, b Matrix)
	Pooled func(t Target, a Table, b Matrix, choices []int32)
	Sparse func(t Target, a Lists, b Matrix)
	Dots   func(out, a, b Matrix, rows, cols, depth int)

	GatherFloats     func(dst Matrix, data []float32, s Selection)
	GatherBytes      func(dst Matrix, data []byte, s Selection)
	GatherDotsFloats func(out, a, b Matrix, rows int, data []float32, s Selection)
	GatherDotsBytes  func(out, a, b Matrix, rows int, data []byte, s Selection)

	AddFourRows func(sums, squares, origin []float64, rows []float32)
	Rescale     func(dst, rows []float32, shift, scale []float64)
	Standardise func(dst []float32, values, mean, deviation []float64)
	Widen       [Float16 + 1]func(dst []float32, raw []byte)
	Doubles     func(dst []float64, x []float32)

	Shuffle func(f Feistel, dst []int32, first uint32)

	Copy       func(dst, src Matrix, rows, cols int)
	Transpose  func(dst, src Matrix, rows, cols int)
	Compress   func(dst Lists, src Matrix, cols int)
	Interleave func(dst, x []float32, right, down int)
	Prefetch   func(data []byte)

	// This pair does together what Compress and Sparse do. The assembly gives each two neighbouring rows one
	// list, of the columns where either is not zero, which is quicker if they have their zeros in the same places.
	CompressBands func(dst Lists, src Matrix, cols int)
	SparseBands   func(t Target, a Lists, b Matrix)

	Unary     [device.Sqrt + 1]func(dst, x []float32)
	Binary    [device.TanhGrad + 1]func(dst, a, b []float32)
	Softplus  func(dst, x []float32)
	Affine    func(dst, x []float32, scale, shift float32)
	AddScaled func(dst, x []float32, scale float32)
	Dropout   func(dst, x []float32, d Drop)
	Finite    func(x []float32) bool

	Softmax   func(z Matrix, classes int, c Columns)
	Pool      func(out []float32, choices []int32, x []float32, w Windows)
	Unpool    func(x, grad []float32, choices []int32, w Windows)
	Sample    func(dst, quads, xs, ys []float32, m Mapping)
	Transform func(dst, src Squares, t, bias []float32)
	Update    [device.AdamW + 1]func(s State, grad []float32, step Step)

	// Spin does nothing but multiply and add, as fast as the core can. It returns the number of operations.
	Spin func(rounds int) int
}

// Available lists the sets that this processor can run, the fastest first.
func Available() []*Set { return append(assembly(), &portable) }

var portable = Set{
	Name: "go", Lanes: 4, Panel: 32,
	Dense: dense, Pooled: pooled, Sparse: sparse, Dots: dots,
	Shuffle: Feistel.Fill, GatherFloats: gather[float32], GatherBytes: gather[byte],
	AddFourRows: addFourRows, Rescale: rescale, Standardise: standardise, Doubles: doubles,
	Widen:            [...]func([]float32, []byte){widen[uint8], widen[int8], widen[uint16], widen[int16], widenFloat16},
	GatherDotsFloats: gatherDots[float32], GatherDotsBytes: gatherDots[byte],
	Copy: copyMatrix, Transpose: transpose, Compress: compress, Interleave: interleave, Prefetch: func([]byte) {},
	Unary: unary, Binary: binary, Softplus: softplus, Affine: affine[float32], Dropout: dropout, Finite: finite,
	AddScaled: addScaled,
	Softmax:   softmax, Pool: pool, Unpool: unpool, Sample: sample, Transform: transform,
	Update: [...]func(State, []float32, Step){sgd, momentum, adam, adam},
	Spin:   spin, SparseBands: sparse, CompressBands: compress,
}

// Matrix is a matrix whose row i starts at Data[i·Stride]. A Stride of 0 repeats one row.
type Matrix struct {
	Data   []float32
	Stride int
}

// From returns the part of the matrix from a row and a column on. The zero Matrix stays as it is.
func (m Matrix) From(row, col int) Matrix {
	if m.Data != nil {
		m.Data = m.Data[row*m.Stride+col:]
	}
	return m
}

// Row returns the first n elements of a row.
func (m Matrix) Row(i, n int) []float32 { return m.Data[i*m.Stride:][:n] }
