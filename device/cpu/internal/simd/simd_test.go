package simd

import (
	"math"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/kiln/kiln/device"
	"github.com/kiln/kiln/device/random"
)

// trial draws operands. Two trials with one seed draw the same, and all that they drew is compared
// afterwards, which shows stray writes as well as wrong results.
type trial struct {
	*rand.Rand
	drawn  [][]float32
	memory func(size int) []byte // if not nil, each operand is at the very end of what this gives
}

// size favours small numbers, and has every remainder.
func (r *trial) size(most int) int { return 1 + r.IntN(1+r.IntN(most)) }

func (r *trial) floats(n int) []float32 {
	const margin = 16
	all := make([]float32, margin+n+margin)
	if r.memory != nil {
		all = device.View[float32](r.memory(4 * (margin + n)))
	}
	for i := range all {
		all[i] = float32(r.NormFloat64())
	}
	r.drawn = append(r.drawn, all)
	return all[margin : margin+n : margin+n]
}

// coarse draws whole numbers, with many zeros and ties.
func (r *trial) coarse(n int) []float32 {
	x := r.floats(n)
	for i, v := range x {
		x[i] = float32(int(v))
	}
	return x
}

func (r *trial) positive(n int) []float32 {
	x := r.floats(n)
	for i, v := range x {
		x[i] = v * v
	}
	return x
}

func (r *trial) ints(n, below int) []int32 {
	list := make([]int32, n)
	if r.memory != nil {
		list = device.View[int32](r.memory(4 * n))
	}
	for i := range list {
		list[i] = r.Int32N(int32(below))
	}
	return list
}

// lastBytes is as many bytes as there are floats, from their end.
func lastBytes(x []float32) []byte { return device.Bytes(x)[3*len(x):] }

func (r *trial) matrix(rows, cols int) Matrix {
	stride := cols + r.IntN(3)
	return Matrix{r.floats((rows-1)*stride + cols), stride}
}

func (r *trial) target(rows, cols int) Target {
	t := Target{Out: r.matrix(rows, cols), Width: cols, Floor: []float32{NoFloor, 0}[r.IntN(2)]}
	t.Base = []Matrix{{}, t.Out, {r.floats(cols), 0}}[r.IntN(3)]
	if r.IntN(2) == 0 {
		t.Scale, t.Soon = r.floats(cols), r.matrix(1, 1)
	}
	return t
}

func (r *trial) table(rows, cols int) Table {
	return Table{r.floats(204), r.ints(rows, 100), r.ints(cols, 100)}
}

func (r *trial) windows() (w Windows, x []float32) {
	w.Channels = r.size(40)
	count, area := r.size(5), r.size(9)
	for i := range count {
		w.Corners = append(w.Corners, int32(i*w.Channels))
	}
	for e := range area {
		w.Pixels = append(w.Pixels, int32(e*count*w.Channels))
	}
	return w, r.coarse(count * area * w.Channels)
}

func (r *trial) squares(n, side, channels int) Squares {
	s := Squares{Right: channels + r.IntN(2)}
	s.Down = n * side * s.Right
	for i := range n {
		s.Corners = append(s.Corners, int32(i*side*s.Right))
	}
	s.Data = r.floats(side * s.Down)
	return s
}

var trials = map[string]func(k *Set, r *trial){
	"dense": func(k *Set, r *trial) {
		rows, cols, depth := r.size(30), r.size(150), r.size(9)
		k.Dense(r.target(rows, cols), r.table(rows, depth), r.matrix(depth, cols))
	},
	"pooled": func(k *Set, r *trial) {
		rows, cols, depth := r.size(30), r.size(80), r.size(9)
		b := r.matrix(depth, cols)
		k.Pooled(r.target(rows, cols), r.table(rows, depth), b, r.ints(len(b.Data), 4))
	},
	"compress and sparse": func(k *Set, r *trial) {
		rows, cols, depth := r.size(9), r.size(400), r.size(40)
		stride := depth + ListSlack
		lists := Lists{make([]int32, rows), make([]int32, rows*stride), make([]float32, rows*stride), stride}
		k.Compress(lists, Matrix{r.coarse(rows * depth), depth}, depth)
		for i, counts := 0, r.floats(rows); i < rows; i++ {
			counts[i] = float32(lists.Counts[i])
		}
		k.Sparse(r.target(rows, cols), lists, r.matrix(depth, cols))
		k.CompressBands(lists, Matrix{r.coarse(rows * depth), depth}, depth)
		k.SparseBands(r.target(rows, cols), lists, r.matrix(depth, cols))
	},
	"dots": func(k *Set, r *trial) {
		rows, cols, depth := r.size(14), r.size(14), r.size(60)
		k.Dots(r.matrix(rows, cols), r.matrix(rows, depth), r.matrix(cols, depth), rows, cols, depth)
	},
	"gather": func(k *Set, r *trial) {
		rows, cols := r.size(5), r.size(200)
		data := r.matrix(7, cols)
		s := Selection{r.ints(rows, 7), r.ints(rows, 7), data.Stride, cols, 0.3, -2}
		k.GatherFloats(r.matrix(rows, cols), data.Data, s)
		k.GatherBytes(r.matrix(rows, cols), lastBytes(data.Data), s)
	},
	"gather with dots": func(k *Set, r *trial) {
		rows, cols, depth := r.size(14), r.size(14), 15+r.size(60)
		data := r.matrix(7, depth)
		s := Selection{r.ints(cols, 7), r.ints(cols, 7), data.Stride, depth, 0.004, -0.5}
		k.GatherDotsFloats(r.matrix(rows, cols), r.matrix(rows, depth), r.matrix(cols, depth), rows, data.Data, s)
		k.GatherDotsBytes(r.matrix(rows, cols), r.matrix(rows, depth), r.matrix(cols, depth), rows, lastBytes(data.Data), s)
	},
	"copy and transpose": func(k *Set, r *trial) {
		rows, cols := r.size(50), r.size(50)
		k.Copy(r.matrix(rows, cols), r.matrix(rows, cols), rows, cols)
		k.Transpose(r.matrix(cols, rows), r.matrix(rows, cols), rows, cols)
	},
	"interleave and sample": func(k *Set, r *trial) {
		quads, n := r.floats(4*48), 16*r.size(3)
		k.Interleave(quads, r.floats(48+9), 1, 8)
		m := Mapping{Cos: 2 * r.Float32(), Sin: r.Float32(), X: 4, Y: 2, MaxX: 7, MaxY: 5, Right: 4, Down: 32}
		k.Sample(r.floats(n), quads, r.floats(n), r.floats(n), m)
	},
	"transform": func(k *Set, r *trial) {
		n, side, channels := r.size(3), r.size(TileSide), r.size(80)
		k.Transform(r.squares(n, side, channels), r.squares(n, TileSide, channels), r.coarse(side*TileSide), r.floats(channels))
	},
	"element-wise": func(k *Set, r *trial) {
		n := r.size(70)
		for _, f := range append(k.Unary[:], k.Softplus) {
			f(r.floats(n), r.floats(n))
		}
		for _, f := range k.Binary {
			f(r.floats(n), r.coarse(n), r.coarse(n))
		}
		k.Affine(r.floats(n), r.floats(n), 0.3, -2)
		k.AddScaled(r.floats(n), r.floats(n), 0.3)
		k.Finite(r.floats(n))
		k.Dropout(r.floats(n), r.floats(n), Drop{r.Uint64(), r.Uint32(), r.Uint32(), 1.5})
	},
	"softmax": func(k *Set, r *trial) {
		classes, n := r.size(20), r.size(40)
		k.Softmax(r.matrix(classes, n), classes, Columns{r.floats(n), r.coarse(n), 0.9, float32(r.IntN(2)) / 10, r.floats(n), r.floats(n), r.floats(n)})
	},
	"pool and unpool": func(k *Set, r *trial) {
		w, x := r.windows()
		n := len(w.Corners) * w.Channels
		choices := make([]int32, n)
		k.Pool(r.floats(n), choices, x, w)
		k.Unpool(x, r.floats(n), choices, w)
		x[r.IntN(len(x))] = float32(math.NaN())
		k.Pool(r.floats(n), choices, x, w)
	},
	"update": func(k *Set, r *trial) {
		for _, f := range k.Update {
			n := r.size(200)
			s := State{r.floats(n), r.floats(n), r.positive(n), r.floats(n), r.floats(n), -1}
			if r.IntN(2) == 0 {
				s.Rate, s.Decay, s.Mask = make([]float32, SameLen), make([]float32, SameLen), 0
				affine(s.Rate, s.Rate, 0, 0.3)
				affine(s.Decay, s.Decay, 0, 0.2)
			}
			decays := r.IntN(2) == 0
			if !decays {
				clear(s.Decay)
			}
			f(s, r.floats(n), Step{0.1, 0.9, 0.8, decays, 0.1, 0.2, 0.01, 0.5, 0.25})
		}
	},
}

// near allows an error of a share of the larger of want and a floor, and demands the same infinities and NaNs.
func near(want, got float32, share, floor float64) bool {
	w, g := float64(want), float64(got)
	return w == g || math.IsNaN(w) && math.IsNaN(g) || !math.IsInf(w, 0) && math.Abs(w-g) <= share*max(math.Abs(w), floor)
}

func TestAssemblyEqualsGo(t *testing.T) {
	for _, set := range assembly() {
		for name, run := range trials {
			t.Run(set.Name+"/"+name, func(t *testing.T) {
				for seed := range uint64(300) {
					want, got := &trial{Rand: rand.New(rand.NewPCG(seed, 0))}, &trial{Rand: rand.New(rand.NewPCG(seed, 0))}
					run(&portable, want)
					run(set, got)
					for n, array := range want.drawn {
						for i, w := range array {
							if g := got.drawn[n][i]; !near(w, g, 1e-5, 1) {
								require.Failf(t, "differs", "seed %d, array %d, element %d: want %g, got %g", seed, n, i, w, g)
							}
						}
					}
				}
			})
		}
	}
}

func TestShuffleEqualsGo(t *testing.T) {
	r := trial{Rand: rand.New(rand.NewPCG(1, 0))}
	for range 3000 {
		n := r.size(1<<r.size(31) - 1)
		f, count := random.NewFeistel(random.Key(r.Uint64()), uint32(n)), r.size(min(n, 128))
		first, want := uint32(r.IntN(n-count+1)), make([]int32, count+1)
		f.Fill(want[:count], first)
		for _, set := range assembly() {
			got := make([]int32, count+1)
			set.Shuffle(f, got[:count], first)
			require.Equal(t, want, got, "%s, %+v", set.Name, f)
		}
	}
}

func TestFunctionsAreAccurateEverywhere(t *testing.T) {
	x := []float32{0, float32(math.Inf(1)), float32(math.Inf(-1)), float32(math.NaN()), 1, 88.7, 88.8, -87, -104}
	for bits := uint64(1); bits < 1<<32; bits += 20011 {
		x = append(x, math.Float32frombits(uint32(bits)))
	}
	want, got := make([]float32, len(x)), make([]float32, len(x))
	for _, set := range assembly() {
		exact := append(portable.Unary[:], portable.Softplus)
		for n, f := range append(set.Unary[:], set.Softplus) {
			exact[n](want, x)
			f(got, x)
			for i := range x {
				if !near(want[i], got[i], 5e-7, 1e-31) {
					require.Failf(t, "inaccurate", "%s, function %d of %g: want %g, got %g", set.Name, n, x[i], want[i], got[i])
				}
			}
		}
	}
}

func TestTinyStateBecomesZero(t *testing.T) {
	for _, set := range Available() {
		s := State{[]float32{1, 1}, []float32{-1e-30, -1e-29}, []float32{1e-30, 1e-29}, []float32{1, 1}, []float32{0, 0}, -1}
		set.Update[device.Adam](s, []float32{0, 0}, Step{Factor: 1, Beta1: 0.5, Beta2: 0.5, Epsilon: 1})
		require.Equal(t, []float32{0, -5e-30}, s.First, set.Name)
		require.Equal(t, []float32{0, 5e-30}, s.Second, set.Name)
	}
}
