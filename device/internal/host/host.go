// Package host is the memory of the back ends that run on the host's own processor.
package host

import (
	"fmt"
	"unsafe"

	"github.com/kiln/kiln/device"
	"github.com/kiln/kiln/device/pages"
)

// cacheLine is also the width of the widest vector.
const cacheLine = 64

// Memory implements the buffer methods of [device.Device] on the Go heap.
type Memory struct{}

type buffer struct{ bytes []byte }

func (b *buffer) Size() int { return len(b.bytes) }

// Aligned returns n zeros on cache lines of their own, allowing for processors that fetch lines in pairs.
func Aligned[T device.Element](n int) []T {
	const pair = 2 * cacheLine
	size := n * int(unsafe.Sizeof(*new(T)))
	raw := pages.Make[byte](size + 2*pair)
	skip := int(-uintptr(unsafe.Pointer(&raw[0])) % pair)
	return device.View[T](raw[skip : skip+size])
}

// Alloc implements [device.Device].
func (Memory) Alloc(bytes int) (device.Buffer, error) { return &buffer{Aligned[byte](bytes)}, nil }

// Share implements [device.Device].
func (Memory) Share(data []byte) (device.Buffer, error) { return &buffer{data}, nil }

// Write implements [device.Device].
func (Memory) Write(dst device.Buffer, src []byte) error {
	if len(src) > dst.Size() {
		return fmt.Errorf("cannot write %d bytes to a buffer of %d", len(src), dst.Size())
	}
	copy(dst.(*buffer).bytes, src)
	return nil
}

// Read implements [device.Device].
func (Memory) Read(dst []byte, src device.Buffer) error {
	if len(dst) > src.Size() {
		return fmt.Errorf("cannot read %d bytes from a buffer of %d", len(dst), src.Size())
	}
	copy(dst, src.(*buffer).bytes)
	return nil
}

// Contents is the memory of a buffer that came from a [Memory].
func Contents(b device.Buffer) []byte { return b.(*buffer).bytes }

// Free implements [device.Device].
func (Memory) Free(b device.Buffer) { b.(*buffer).bytes = nil }

// Values finds a plan's values in memory. Scratch is allocated when first asked for, so what
// fusion has made needless costs nothing.
type Values struct {
	Plan  *device.Plan
	bytes [][]byte
}

// Bind prepares the values of a plan whose buffers came from a [Memory].
func Bind(plan *device.Plan) *Values {
	return &Values{Plan: plan, bytes: make([][]byte, len(plan.Values)+1)}
}

// Bytes returns a value's memory, and nil for [device.None].
func (m *Values) Bytes(v device.Value) []byte {
	if v != device.None && m.bytes[v] == nil {
		if s := m.Plan.At(v); s.Buffer != nil {
			m.bytes[v] = s.Buffer.(*buffer).bytes[:s.Size()]
		} else {
			m.bytes[v] = Aligned[byte](s.Size())
			copy(m.bytes[v], device.Bytes(s.Constant))
		}
	}
	return m.bytes[v]
}

// Floats returns a Float32 value.
func (m *Values) Floats(v device.Value) []float32 { return device.View[float32](m.Bytes(v)) }

// Counter returns a Counter value.
func (m *Values) Counter(v device.Value) *int64 { return &device.View[int64](m.Bytes(v))[0] }

// Totals returns a Running value.
func (m *Values) Totals(v device.Value) []device.Totals {
	return device.View[device.Totals](m.Bytes(v))
}
