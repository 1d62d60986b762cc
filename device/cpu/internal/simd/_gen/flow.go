package main

import (
	"fmt"
	"log"
	"strings"

	. "github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/gotypes"
	. "github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// This file gives the generator arguments, integers and loops.

// float is the size of a float32, and of an int32.
const float = 4

const cacheLine = 64

type gp = reg.GPVirtual

// kernel emits the function that equals the Go function name.
func (v isa) kernel(name, signature string, body func()) {
	TEXT(name+v.name, NOSPLIT, signature)
	Doc(fmt.Sprintf("%s%s is the %s form of %s.", name, v.name, v.name, name))
	labels = 0
	body()
	VZEROUPPER()
	RET()
}

func component(path string) gotypes.Component {
	names := strings.Split(path, ".")
	c := Param(names[0])
	for _, name := range names[1:] {
		c = c.Field(name)
	}
	return c
}

func address(c gotypes.Component) Mem {
	b, err := c.Resolve()
	if err != nil {
		log.Fatal(err)
	}
	return b.Addr
}

// arg locates a number among the arguments, by a path such as "t.Out.Stride"; base and length locate
// the parts of a slice.
func arg(path string) Mem    { return address(component(path)) }
func base(path string) Mem   { return address(component(path).Base()) }
func length(path string) Mem { return address(component(path).Len()) }

// get copies an integer to a new register.
func get(x Op) gp {
	r := GP64()
	MOVQ(x, r)
	return r
}

// get32 is get for an int32.
func get32(x Mem) gp {
	r := GP64()
	MOVLQSX(x, r)
	return r
}

// spill copies an integer to the stack, to free its register.
func spill(r gp) Mem {
	m := AllocLocal(8)
	MOVQ(r, m)
	return m
}

func number(n int) gp { return get(I32(n)) }

func minus(a, b Op) gp {
	r := get(a)
	SUBQ(b, r)
	return r
}

func times(a, b Op) gp {
	r := get(a)
	IMULQ(b, r)
	return r
}

// inBytes converts a count of floats.
func inBytes(n Op) gp {
	r := get(n)
	SHLQ(U8(2), r)
	return r
}

// at is the float or int32 at an index.
func at(p, index reg.Register) Mem { return Mem{Base: p, Index: index, Scale: float} }

// pointer is the address of the float or int32 at an index.
func pointer(p Op, index reg.Register) gp {
	r := get(p)
	LEAQ(at(r, index), r)
	return r
}

// corner is the address of an element of the Matrix at a path. The row or the column may be nil for 0.
func corner(matrix string, row, col Op) gp {
	p := get(base(matrix + ".Data"))
	if row != nil {
		LEAQ(at(p, times(row, arg(matrix+".Stride"))), p)
	}
	if col != nil {
		LEAQ(at(p, get(col)), p)
	}
	return p
}

var labels int

func label(name string) LabelRef {
	labels++
	return LabelRef(fmt.Sprint(name, labels))
}

func place(l LabelRef) { Label(string(l)) }

// unless emits body, and the jump that skips it.
func unless(jump func(Op), body func()) {
	skip := label("skip")
	jump(skip)
	body()
	place(skip)
}

// strides runs body, and adds step to i, while i + step ≤ limit.
func strides(i, limit Op, step int, body func()) {
	top, test := label("loop"), label("test")
	JMP(test)
	place(top)
	body()
	ADDQ(I32(step), i)
	place(test)
	next := get(i)
	if step == 1 {
		CMPQ(next, limit)
		JL(top)
		return
	}
	ADDQ(I32(step), next)
	CMPQ(next, limit)
	JLE(top)
}

// count runs body for each i below limit.
func count(limit Op, body func(i gp)) {
	i := number(0)
	strides(i, limit, 1, func() { body(i) })
}

// repeat runs body n times, where n is at least 1.
func repeat(n Op, body func()) {
	left, top := get(n), label("repeat")
	place(top)
	body()
	DECQ(left)
	JNZ(top)
}

// collect lists f(0) to f(n − 1).
func collect[T any](n int, f func(i int) T) []T {
	all := make([]T, n)
	for i := range all {
		all[i] = f(i)
	}
	return all
}

// next32 reads the int32 at a pointer, and moves the pointer past it.
func next32(p gp) gp {
	r := get32(Mem{Base: p})
	ADDQ(I32(float), p)
	return r
}
