//go:build cuda

// Package cuda runs plans on an NVIDIA GPU of compute capability 7.5 or later, with the kernels of
// package kernels. It needs the driver and nothing else.
//
// A plan takes one of three paths, chosen when it is loaded:
//
//   - a linear model that fits on the chip trains in one persistent kernel, many steps to a launch;
//   - any other chain of layers takes a few fused kernels a step;
//   - every plan can run on the plain kernels, one for each operation.
//
// The first two are checked against the third before they are used. The last two are replayed as CUDA
// graphs of many steps. docs/gpu.md says how to build the package, which needs the tag cuda.
package cuda

import (
	"errors"
	"fmt"
	"maps"
	"runtime"
	"slices"
	"sync"

	"gorgonia.org/cu"

	"github.com/kiln/kiln/device"
)

// Best asks [Open] for the usable card with the most free memory.
const Best = -1

// Open returns the card with an ordinal, or the [Best]. It calls note, which may be nil, to say that
// a fast path has failed its check and is not used.
func Open(ordinal int, note func(string)) (device.Device, error) {
	count, err := countCards()
	if err != nil {
		return nil, err
	}
	var g *gpu
	switch {
	case ordinal == Best:
		g, err = openBest(count)
	case ordinal < 0 || ordinal >= count:
		err = fmt.Errorf("there is no cuda:%d: this machine's last card is cuda:%d", ordinal, count-1)
	default:
		g, err = openCard(ordinal)
	}
	if err != nil {
		return nil, err
	}
	if note != nil {
		g.note = note
	}
	return g, nil
}

// gpu is an open card.
type gpu struct {
	Card
	limits
	context cu.CUContext
	copies  cu.Stream // for Alloc, Read and Write, which so wait for no program
	note    func(string)

	// open is held for reading by every use of the card, and for writing to close it.
	open   sync.RWMutex
	closed bool

	// mutex guards the maps. It is also held to capture a graph and for the calls that may wait for
	// the whole card, which a capture on any thread forbids. So it is the card's one in contextLocks.
	mutex       *sync.Mutex
	modules     map[string]cu.Module
	allocations map[cu.DevicePtr]bool
	programs    map[*resources]bool
}

// contextLocks holds a mutex for each ordinal, since the devices open on one card share its context.
var contextLocks sync.Map

var errClosed = errors.New("the GPU has been closed")

// use calls f with the card's context current. Contexts belong to threads, so the goroutine stays on
// one meanwhile.
func (g *gpu) use(f func() error) error {
	g.open.RLock()
	defer g.open.RUnlock()
	if g.closed {
		return errClosed
	}
	return g.inContext(f)
}

func (g *gpu) inContext(f func() error) error {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	if err := cu.SetCurrentContext(g.context); err != nil {
		return failed("cuCtxSetCurrent", err)
	}
	return f()
}

func (g *gpu) Info() device.Info {
	info := device.Info{ID: g.id(), Name: g.Name}
	_ = g.use(func() (err error) { // a card that cannot say has no memory to offer
		info.FreeMemory, _, err = cu.MemInfo()
		return err
	})
	return info
}

// Close frees each thing itself, since the context lives on if another device shares the card.
// Freeing fails only in a context that is lost, and releasing that frees everything.
func (g *gpu) Close() error {
	g.open.Lock()
	defer g.open.Unlock()
	if g.closed {
		return nil
	}
	g.closed = true
	err := g.inContext(func() error {
		for _, r := range slices.Collect(maps.Keys(g.programs)) {
			r.release()
		}
		g.free(slices.Collect(maps.Keys(g.allocations))...)
		g.unloadModules()
		if g.copies != cu.NoStream {
			_ = g.copies.Destroy()
		}
		return nil
	})
	return errors.Join(err, failed("cuDevicePrimaryCtxRelease", cu.Device(g.Ordinal).ReleasePrimaryCtx()))
}
