package main

import (
	"math/bits"

	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
)

func (v isa) layouts() {
	v.kernel("copyMatrix", "func(dst, src Matrix, rows, cols int)", v.copyMatrix)
	v.kernel("transpose", "func(dst, src Matrix, rows, cols int)", v.transpose)
	v.kernel("compress", "func(dst Lists, src Matrix, cols int)", func() { v.compress(1) })
	v.kernel("compressBands", "func(dst Lists, src Matrix, cols int)", func() { v.compress(band) })
	v.kernel("interleave", "func(dst, x []float32, right, down int)", v.interleave)
}

func (v isa) copyMatrix() {
	count(arg("rows"), func(i gp) {
		dst, src := corner("dst", i, nil), corner("src", i, nil)
		v.sweep(arg("cols"), func(j gp, m mask) { v.store(v.load(at(src, j), m), at(dst, j), m) })
	})
}

// transposeQuads transposes the 4×4 matrix in each 128 bits of four vectors.
func (v isa) transposeQuads(x []vec) []vec {
	low01, high01 := op2(v, VUNPCKLPS, x[0], x[1]), op2(v, VUNPCKHPS, x[0], x[1])
	low23, high23 := op2(v, VUNPCKLPS, x[2], x[3]), op2(v, VUNPCKHPS, x[2], x[3])
	return []vec{
		op2(v, VUNPCKLPD, low01, low23), op2(v, VUNPCKHPD, low01, low23),
		op2(v, VUNPCKLPD, high01, high23), op2(v, VUNPCKHPD, high01, high23),
	}
}

// transposeSquare transposes as many vectors as there are lanes.
func (v isa) transposeSquare(x []vec) (y []vec) {
	for i := 0; i < v.lanes; i += 4 {
		y = append(y, v.transposeQuads(x[i:])...)
	}
	// Each round deals the even quads of two vectors to one, and the odd quads to the other.
	for gap := 4; gap < v.lanes; gap *= 2 {
		for i := range y {
			if i&gap != 0 {
				continue
			}
			even, odd := v.vec(), v.vec()
			if v == avx512 {
				VSHUFF32X4(U8(0x88), y[i+gap], y[i], even)
				VSHUFF32X4(U8(0xdd), y[i+gap], y[i], odd)
			} else {
				VPERM2F128(U8(0x20), y[i+gap], y[i], even)
				VPERM2F128(U8(0x31), y[i+gap], y[i], odd)
			}
			y[i], y[i+gap] = even, odd
		}
	}
	return y
}

// transpose works on squares of one vector a side. At an edge, it masks the lanes and skips the vectors
// that are not there.
func (v isa) transpose() {
	srcStride, dstStride := inBytes(arg("src.Stride")), inBytes(arg("dst.Stride"))
	tiles := func(size Mem, body func(start, left gp)) {
		start, top := number(0), label("square")
		place(top)
		left := minus(size, start)
		unless(JLE, func() {
			whole := number(v.lanes)
			CMPQ(left, whole)
			CMOVQGT(whole, left)
			body(start, left)
			ADDQ(I32(v.lanes), start)
			JMP(top)
		})
	}
	tiles(arg("rows"), func(i, rows gp) {
		tiles(arg("cols"), func(j, cols gp) {
			src, dst, done := corner("src", i, j), corner("dst", j, i), label("done")
			CMPQ(times(rows, cols), I32(v.lanes*v.lanes))
			unless(JNE, func() {
				x := collect(v.lanes, func(int) vec { return v.load(Mem{Base: advance(src, srcStride)}, nil) })
				for _, y := range v.transposeSquare(x) {
					v.store(y, Mem{Base: advance(dst, dstStride)}, nil)
				}
				JMP(done)
			})
			m, step := v.first(cols), get(srcStride)
			y := v.transposeSquare(collect(v.lanes, func(n int) vec {
				x := v.load(Mem{Base: src}, m)
				CMPQ(rows, I32(n+1))
				unless(JLE, func() { ADDQ(step, src) }) // past the edge, the last row serves again
				return x
			}))
			m = v.first(rows)
			for n := range y {
				v.store(y[n], Mem{Base: advance(dst, dstStride)}, m)
				CMPQ(cols, I32(n+1))
				JLE(done)
			}
			place(done)
		})
	})
}

// advance moves a pointer on, and returns it as it was.
func advance(p gp, step Op) gp {
	old := get(p)
	ADDQ(step, p)
	return old
}

// compress makes bands of the rows as cover does.
func (v isa) compress(tallest int) {
	zero, step, i := v.zero(), v.bits(uint32(v.lanes)), number(0)
	for _, height := range heights(tallest) {
		strides(i, length("dst.Counts"), height, func() {
			start := times(i, arg("dst.Stride"))
			cols, n, first := pointer(base("dst.Cols"), start), number(0), v.zero()
			values := collect(height, func(int) gp { return pointer(base("dst.Values"), advance(start, arg("dst.Stride"))) })
			src := collect(height, func(r int) gp { return corner("src", minus(i, I8(-r)), nil) })
			v.sweep(arg("cols"), func(j gp, m mask) {
				x := collect(height, func(r int) vec { return v.load(at(src[r], j), m) })
				either := x[0]
				for _, other := range x[1:] {
					either = op2(v, VORPS, either, other)
				}
				order, kept := v.selected(v.compare(either, notEqual, zero))
				for r := range x {
					v.store(op2(v, VPERMPS, order, x[r]), at(values[r], n), nil)
				}
				v.store(op2(v, VPADDD, order, first), at(cols, n), nil)
				VPADDD(step, first, first)
				ADDQ(kept, n)
			})
			MOVL(n.As32(), at(get(base("dst.Counts")), i))
		})
	}
}

// selected lists the numbers of the selected lanes, and counts them.
func (v isa) selected(m mask) (order vec, count gp) {
	count = v.lanesOf(m)
	if v == avx512 {
		order = v.iota() // merging into this, since the zeroing form waits on its destination on some processors
		VCOMPRESSPS(order, m, order)
	} else {
		// For each mask, a word of four-bit lane numbers.
		orders := table("orders", collect(256, func(set int) (order uint32) {
			for n := 0; set != 0; n, set = n+1, set&(set-1) {
				order |= uint32(bits.TrailingZeros(uint(set))) << (4 * n)
			}
			return order
		})...)
		p := GP64()
		LEAQ(orders, p)
		order = op2(v, VPSRLVD, v.splat(at(p, count)), v.indexes("nibbles", func(lane int) int { return 4 * lane }))
		order = op2(v, VANDPS, order, v.bits(15))
	}
	POPCNTL(count.As32(), count.As32())
	return order, count
}

func (v isa) interleave() {
	// Dealing the elements round the quads first makes the transposed quads come out in order.
	deal := v.indexes("deal", func(lane int) int { return lane%4*(v.lanes/4) + lane/4 })
	x, down := get(base("x")), pointer(base("x"), get(arg("down")))
	sources := []gp{x, pointer(x, get(arg("right"))), down, pointer(down, get(arg("right")))}
	dst, n, i := get(base("dst")), get(length("dst")), number(0)
	SHRQ(U8(2), n)
	strides(i, n, v.lanes, func() {
		for q, y := range v.transposeQuads(collect(4, func(e int) vec { return op2(v, VPERMPS, deal, at(sources[e], i)) })) {
			v.store(y, Mem{Base: dst, Disp: q * v.bytes()}, nil)
		}
		ADDQ(I32(4*v.bytes()), dst)
	})
}

func prefetch() {
	TEXT("prefetch", NOSPLIT, "func(data []byte)")
	Doc("prefetch asks for data to be brought into the L2 cache, and does not wait for it.")
	p, end, top := get(base("data")), get(length("data")), label("line")
	ADDQ(p, end)
	ANDQ(I8(-cacheLine), p)
	place(top)
	PREFETCHT1(Mem{Base: p})
	ADDQ(I8(cacheLine), p)
	CMPQ(p, end)
	JB(top)
	RET()
}
