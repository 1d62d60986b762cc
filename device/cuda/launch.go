//go:build cuda

package cuda

import (
	"fmt"
	"unsafe"

	"gorgonia.org/cu"
)

// launch is a kernel with all that it needs to run.
type launch struct {
	entry
	function       cu.Function
	blocks, shared int // shared is in bytes
	cooperative    bool

	// cu copies 64 bits from each slot, side by side, and points the driver at the first. So the slots
	// are the words of the one argument, which arrives whole.
	slots []unsafe.Pointer
}

func slotsOf[Args any](args *Args) []unsafe.Pointer {
	slots := make([]unsafe.Pointer, unsafe.Sizeof(*args)/8) // each holds an address, so is whole words
	for i := range slots {
		slots[i] = unsafe.Add(unsafe.Pointer(args), 8*i)
	}
	return slots
}

func (l *launch) start(stream cu.Stream) (err error) {
	if l.cooperative {
		err = launchCooperative(l, stream)
	} else {
		err = failed("cuLaunchKernel", l.function.Launch(l.blocks, 1, 1, l.threads, 1, 1, l.shared, stream, l.slots))
	}
	if err != nil {
		return fmt.Errorf("kernel %s: %w", l.name, err)
	}
	return nil
}
