// Package device is the boundary between Kiln's graphs and the hardware that runs them.
//
// A [Device] owns buffers: weights, optimizer state, data sets, step counters and running
// totals. A [Plan] is plain data, a list of operations of fixed sizes over those buffers and
// its own scratch. Loading a plan gives a [Program], which runs any number of steps without
// the host.
//
// The back ends are the sub-packages reference, cpu and cuda. Most programs need only
// package train, which chooses one.
package device

import (
	"fmt"
	"unsafe"
)

// Device holds buffers and loads plans. It is safe for concurrent use, and its programs may run
// side by side, as long as none writes a buffer that another is using.
type Device interface {
	// Info describes the device as it is now.
	Info() Info
	// Alloc returns a buffer of zeros.
	Alloc(bytes int) (Buffer, error)
	// Share returns a read-only buffer with data's contents. A device that works in host memory
	// uses data in place, so the caller leaves it unchanged until the buffer is freed.
	Share(data []byte) (Buffer, error)
	// Write copies src to the start of a buffer.
	Write(dst Buffer, src []byte) error
	// Read fills dst from the start of a buffer.
	Read(dst []byte, src Buffer) error
	// Free releases a buffer that no open program binds.
	Free(Buffer)
	// Load prepares a plan whose buffers came from this device. It changes none of them.
	Load(*Plan) (Program, error)
	// Close releases the device with its buffers and programs.
	Close() error
}

// Program is a loaded plan. One goroutine at a time may use it.
type Program interface {
	// Run runs the plan steps times and waits for the result, which is the same, bit for bit, as
	// that of steps calls of Run(1). It sees whatever was written to its buffers since the last call.
	Run(steps int) error
	// Kernels names what one step launches, in order.
	Kernels() []string
	// Close releases the program's scratch.
	Close()
}

// Buffer is a handle to memory on the device that made it.
type Buffer interface {
	// Size is the buffer's length in bytes.
	Size() int
}

// Info describes a device.
type Info struct {
	ID         string // "cpu", "reference", or "cuda:N"
	Name       string // the hardware, for people
	Threads    int    // host threads that its programs share; 0 if they run off the host
	FreeMemory int64  // bytes left on a card; 0 for a device that works in host memory
}

// OnHost reports whether the device computes on the host's own processor, in its memory.
func (i Info) OnHost() bool { return i.Threads > 0 }

// Totals is the element of a value of type [Running]. [Tally] adds to it.
type Totals struct {
	Loss     float64 // summed over rows
	Hits     int64   // rows classified correctly
	Rows     int64
	Diverged int64 // the first step, counting from 1, whose loss was not finite; 0 if none
}

// Element lists the Go types of the elements that buffers and data sets hold.
type Element interface {
	float32 | float64 | byte | int32 | int64 | Totals
}

// Bytes views a slice as the bytes that a [Device] reads and writes, in the processor's byte order.
func Bytes[T Element](s []T) []byte {
	return unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(s))), len(s)*int(unsafe.Sizeof(*new(T))))
}

// View is the inverse of [Bytes]. It also takes the other types that files store numbers in.
func View[T Element | int8 | int16 | uint16 | uint32 | uint64 | [2]byte | [8]byte](b []byte) []T {
	return unsafe.Slice((*T)(unsafe.Pointer(unsafe.SliceData(b))), len(b)/int(unsafe.Sizeof(*new(T))))
}

// Unsupported is a back end's error for an operation that it does not know.
func Unsupported(op Op) error {
	return fmt.Errorf("no kernel for the operation %T", op)
}
