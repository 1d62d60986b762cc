//go:build cuda

package cuda

import (
	"errors"
	"fmt"
	"runtime"
	"unsafe"

	"gorgonia.org/cu"

	"github.com/kiln/kiln/device"
)

type buffer struct {
	owner   *gpu
	address cu.DevicePtr // 0 once it is freed
	size    int
}

func (b *buffer) Size() int { return b.size }

// own returns a buffer that must be this card's, and have room for some bytes.
func (g *gpu) own(handle device.Buffer, bytes int) (*buffer, error) {
	b, ok := handle.(*buffer)
	switch {
	case !ok || b.owner != g || b.address == 0:
		return nil, fmt.Errorf("the buffer has been freed, or is not %s's", g.id())
	case bytes > b.size:
		return nil, fmt.Errorf("%d bytes do not fit in a buffer of %d", bytes, b.size)
	}
	return b, nil
}

func (g *gpu) Alloc(bytes int) (device.Buffer, error) { return g.newBuffer(bytes, nil) }

func (g *gpu) Share(data []byte) (device.Buffer, error) { return g.newBuffer(len(data), data) }

func (g *gpu) newBuffer(bytes int, contents []byte) (device.Buffer, error) {
	b := &buffer{owner: g, size: bytes}
	err := g.use(func() (err error) {
		b.address, err = g.allocate(bytes, contents)
		return err
	})
	if err != nil {
		return nil, err
	}
	return b, nil
}

func (g *gpu) Write(dst device.Buffer, src []byte) error {
	b, err := g.own(dst, len(src))
	if err != nil || len(src) == 0 {
		return err
	}
	return g.use(func() error { return g.upload(b.address, src) })
}

func (g *gpu) Read(dst []byte, src device.Buffer) error {
	b, err := g.own(src, len(dst))
	if err != nil || len(dst) == 0 {
		return err
	}
	return g.use(func() error {
		defer runtime.KeepAlive(dst)
		err := cu.MemcpyDtoHAsync(unsafe.Pointer(&dst[0]), b.address, int64(len(dst)), g.copies)
		return g.awaitCopy("cuMemcpyDtoHAsync", err)
	})
}

func (g *gpu) Free(handle device.Buffer) {
	if b, err := g.own(handle, 0); err == nil {
		_ = g.use(func() error { // closing the card has freed it already
			g.free(b.address)
			return nil
		})
		b.address = 0
	}
}

// The rest of this file needs the context to be current.

// allocate returns memory that holds the contents, or zeros if there are none.
func (g *gpu) allocate(bytes int, contents []byte) (cu.DevicePtr, error) {
	g.mutex.Lock()
	address, err := cu.MemAlloc(int64(max(bytes, 1)))
	if err == nil {
		g.allocations[address] = true
	}
	g.mutex.Unlock()
	switch {
	case errors.Is(err, cu.OutOfMemory):
		free, _, _ := cu.MemInfo()
		return 0, fmt.Errorf("%w: %s more is wanted and %s has %s free; use a smaller batch, model or data set, or the CPU",
			errOutOfMemory, mebibytes(int64(bytes)), g.id(), mebibytes(free))
	case err != nil:
		return 0, failed("cuMemAlloc", err)
	case len(contents) > 0:
		err = g.upload(address, contents)
	default:
		err = g.awaitCopy("cuMemsetD8Async", cu.MemsetD8Async(address, 0, int64(max(bytes, 1)), g.copies))
	}
	if err != nil {
		g.free(address)
		return 0, err
	}
	return address, nil
}

func mebibytes(bytes int64) string { return fmt.Sprintf("%.1f MiB", float64(bytes)/(1<<20)) }

func (g *gpu) free(addresses ...cu.DevicePtr) {
	g.mutex.Lock()
	defer g.mutex.Unlock()
	for _, address := range addresses {
		_ = cu.MemFree(address) // fails only in a lost context, which the next real work reports
		delete(g.allocations, address)
	}
}

func (g *gpu) upload(to cu.DevicePtr, src []byte) error {
	defer runtime.KeepAlive(src)
	return g.awaitCopy("cuMemcpyHtoDAsync", cu.MemcpyHtoDAsync(to, unsafe.Pointer(&src[0]), int64(len(src)), g.copies))
}

// awaitCopy finishes a call that has given work to the stream of copies.
func (g *gpu) awaitCopy(call string, result error) error {
	if result != nil {
		return failed(call, result)
	}
	return failed("cuStreamSynchronize", g.copies.Synchronize())
}
