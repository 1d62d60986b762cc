package simd

import "math"

// Columns holds a number for each column of a softmax. Scale sets how many there are.
type Columns struct {
	Scale           []float32
	Largest, LogSum []float32 // results: log softmax(z) is z − Largest − LogSum
	Offset          float32
}

// faintest is the logarithm of the smallest share that a softmax does not round to zero. Smaller ones
// would fill the gradients with subnormal numbers.
const faintest = -64

// softmax replaces each column of z with (softmax − Offset)·Scale. With a class to a row, vectors are
// full however few the classes are.
func softmax(z Matrix, classes int, c Columns) {
	for j, scale := range c.Scale {
		column, end := z.Data[j:], classes*z.Stride
		largest, sum := column[0], float32(0)
		for i := 0; i < end; i += z.Stride {
			largest = max(largest, column[i])
		}
		for i := 0; i < end; i += z.Stride {
			x := column[i] - largest
			column[i] = when(!(x < faintest), float32(math.Exp(float64(x))))
			sum += column[i]
		}
		for i := 0; i < end; i += z.Stride {
			column[i] = (column[i]/sum - c.Offset) * scale
		}
		c.Largest[j], c.LogSum[j] = largest, float32(math.Log(float64(sum)))
	}
}
