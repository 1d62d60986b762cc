package simd

import "math"

// Columns holds numbers for each column of a softmax. Scale sets how many there are.
type Columns struct {
	Scale, Class    []float32
	On, Off         float32   // the targets of a column's class and of the others
	Largest, LogSum []float32 // results: log softmax(z) is z − Largest − LogSum
	Loss            []float32 // a result: the cross-entropy, where the targets add up to 1
}

// faintest is the logarithm of the smallest share that a softmax does not round to zero. Smaller ones
// would fill the gradients with subnormal numbers.
const faintest = -64

// softmax replaces each column of z with (softmax − target)·Scale. With a class to a row, vectors are
// full however few the classes are.
func softmax(z Matrix, classes int, c Columns) {
	for j, scale := range c.Scale {
		column := z.Data[j:]
		target := func(class int) float32 {
			if float32(class) == c.Class[j] {
				return c.On
			}
			return c.Off
		}
		largest, sum, expected := column[0], float32(0), float32(0)
		for i := range classes {
			largest = max(largest, column[i*z.Stride])
		}
		for i := range classes {
			x, t := column[i*z.Stride]-largest, target(i)
			e := when(!(x < faintest), float32(math.Exp(float64(x))))
			column[i*z.Stride], sum, expected = e, sum+e, expected+t*when(t != 0, x)
		}
		for i := range classes {
			column[i*z.Stride] = (column[i*z.Stride]/sum - target(i)) * scale
		}
		c.Largest[j], c.LogSum[j] = largest, float32(math.Log(float64(sum)))
		c.Loss[j] = c.LogSum[j] - expected
	}
}
