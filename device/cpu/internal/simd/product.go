package simd

import (
	"math"
	"runtime"
)

// Target says where a product goes: Out = max(Floor, Base + Scale·product), over Width columns.
// A NaN stays a NaN.
type Target struct {
	Out   Matrix
	Base  Matrix    // a bias, with Stride 0; Out itself, to add to it; or the zero Matrix
	Scale []float32 // one for each column, or nil
	Width int
	Floor float32 // 0 for ReLU, or NoFloor

	// Soon, unless it is zero, is memory that a later call will need. Dense asks the cache for as much of
	// it as the result's size, tile by tile, so that the wait overlaps with arithmetic.
	Soon Matrix
}

// NoFloor is the Floor that changes nothing.
var NoFloor = float32(math.Inf(-1))

func (t *Target) put(i, j int, sum float32) {
	if t.Scale != nil {
		sum *= t.Scale[j]
	}
	if t.Base.Data != nil {
		sum += t.Base.Data[i*t.Base.Stride+j]
	}
	t.Out.Data[i*t.Out.Stride+j] = max(sum, t.Floor)
}

// Table is a matrix whose element (i, k) is Data[Rows[i]+Cols[k]]. That covers a plain matrix, its
// transpose, and the patches of an image, so one kernel serves every product and convolution.
type Table struct {
	Data       []float32
	Rows, Cols []int32
}

// dense multiplies a by b, summing in the order of a's columns, of which there is at least one.
//
// The assembly keeps a tile of up to 8 rows by 4 vectors in registers, and needs b only in the L2 cache.
func dense(t Target, a Table, b Matrix) {
	i := 0
	for ; i+2 <= len(a.Rows); i += 2 {
		upper, lower := a.Data[a.Rows[i]:], a.Data[a.Rows[i+1]:]
		j := 0
		for ; j+4 <= t.Width; j += 4 {
			for n, sum := range tile(upper, lower, a.Cols, b.Data[j:], b.Stride) {
				t.put(i+n/4, j+n%4, sum)
			}
		}
		for ; j < t.Width; j++ {
			t.put(i, j, entry(upper, a.Cols, b.Data[j:], b.Stride))
			t.put(i+1, j, entry(lower, a.Cols, b.Data[j:], b.Stride))
		}
	}
	for ; i < len(a.Rows); i++ {
		for j := range t.Width {
			t.put(i, j, entry(a.Data[a.Rows[i]:], a.Cols, b.Data[j:], b.Stride))
		}
	}
}

// entry is one element of a product.
func entry(row []float32, cols []int32, b []float32, stride int) (sum float32) {
	for k, col := range cols {
		sum += row[col] * b[k*stride]
	}
	return sum
}

// tile is 2×4 elements of a product, which is as many as fit in registers on every processor.
func tile(upper, lower []float32, cols []int32, b []float32, stride int) [8]float32 {
	var u0, u1, u2, u3, l0, l1, l2, l3 float32
	at := 0
	for _, col := range cols {
		u, l, v := upper[col], lower[col], b[at:at+4:at+4]
		u0, l0 = u0+u*v[0], l0+l*v[0]
		u1, l1 = u1+u*v[1], l1+l*v[1]
		u2, l2 = u2+u*v[2], l2+l*v[2]
		u3, l3 = u3+u*v[3], l3+l*v[3]
		at += stride
	}
	return [8]float32{u0, u1, u2, u3, l0, l1, l2, l3}
}

// pooled is dense where each element of a is four numbers, and each element of b chooses the one that
// it multiplies. The choices are laid out as b is. With the four pixels of a pooling window in a, it
// finds a filter's gradient without visiting the three gradients in four that pooling left zero.
func pooled(t Target, a Table, b Matrix, choices []int32) {
	for i, row := range a.Rows {
		for j := range t.Width {
			var sum float32
			for k, col := range a.Cols {
				at := k*b.Stride + j
				sum += a.Data[row+col+choices[at]] * b.Data[at]
			}
			t.put(i, j, sum)
		}
	}
}

// Lists is a matrix without its zeros. Row i has Counts[i] entries, from index i·Stride on.
type Lists struct {
	Counts []int32
	Cols   []int32
	Values []float32
	Stride int // at least ListSlack more than the number of columns
}

// ListSlack is the room that compress may scribble in, past the end of a full list.
const ListSlack = 16

// Slice returns the rows from one up to another.
func (l Lists) Slice(from, to int) Lists {
	return Lists{l.Counts[from:to], l.Cols[from*l.Stride:], l.Values[from*l.Stride:], l.Stride}
}

// sparse multiplies a by b. The assembly keeps up to 16 vectors of one row in registers. It loads a
// vector of b for each multiplication, so it runs at about half the rate of dense.
func sparse(t Target, a Lists, b Matrix) {
	for i, count := range a.Counts {
		cols, values := a.Cols[i*a.Stride:][:count], a.Values[i*a.Stride:][:count]
		var sums [64]float32
		for j := 0; j < t.Width; j += len(sums) {
			part := sums[:min(len(sums), t.Width-j)]
			clear(part)
			for e, col := range cols {
				value := values[e]
				for n, v := range b.Data[int(col)*b.Stride+j:][:len(part)] {
					part[n] += value * v
				}
			}
			for n, sum := range part {
				t.put(i, j+n, sum)
			}
		}
	}
}

// dots multiplies a [rows, depth] by the transpose of b [cols, depth]. Its vectors run along the depth,
// so it wastes no lanes on a narrow result. The assembly takes up to 5 rows of a by 4 of b at a time.
func dots(out, a, b Matrix, rows, cols, depth int) {
	for j := range cols {
		for i := range rows {
			x, y := a.Row(i, depth), b.Row(j, depth)
			var s0, s1, s2, s3 float32
			for ; len(x) >= 4 && len(y) >= 4; x, y = x[4:], y[4:] {
				s0, s1, s2, s3 = s0+x[0]*y[0], s1+x[1]*y[1], s2+x[2]*y[2], s3+x[3]*y[3]
			}
			for k, v := range x {
				s0 += v * y[k]
			}
			out.Data[i*out.Stride+j] = (s0 + s1) + (s2 + s3)
		}
	}
}

func spin(rounds int) int {
	var a, b, c, d, e, f, g, h, i, j, k, l float32
	x := 1 / float32(rounds+1)
	for range rounds {
		a, b, c, d, e, f = a*x+x, b*x+x, c*x+x, d*x+x, e*x+x, f*x+x
		g, h, i, j, k, l = g*x+x, h*x+x, i*x+x, j*x+x, k*x+x, l*x+x
	}
	runtime.KeepAlive(a + b + c + d + e + f + g + h + i + j + k + l) // or the compiler would drop the loop
	return 2 * 12 * rounds
}
