//go:build cuda

package cuda

import (
	"errors"
	"fmt"

	"gorgonia.org/cu"
)

// ErrNoGPU is wrapped by the errors that mean that the machine has no NVIDIA driver or no card. A card
// that is there but cannot be used gives other errors, which say what to do.
var ErrNoGPU = errors.New("no GPU")

var errOutOfMemory = errors.New("out of GPU memory")

// cures says what to do about the failures that are in the user's hands.
var cures = map[error]string{
	cu.OutOfMemory:                "stop other programs on the card, or use another card or the CPU",
	cu.NoBinaryForGpu:             "build for this card with make gpu, leaving CUDA_ARCHS unset",
	cu.SystemDriverMismatch:       "the driver has been updated since the machine started, so restart it",
	cu.SystemNotReady:             "start nvidia-fabricmanager, at the driver's own version",
	cu.CompatNotSupportedOnDevice: "take CUDA's compat folder off the library path, or update the NVIDIA driver",
	cu.Unknown:                    "reload the nvidia_uvm module, or restart the machine",
	unsupportedPTX:                "update the NVIDIA driver",
	deviceUnavailable:             "another program may hold the card in exclusive mode",
}

// driverError is a failed call of the driver.
type driverError struct {
	call   string
	result error // one of cu's
}

// failed returns nil for a result that is.
func failed(call string, result error) error {
	if result == nil {
		return nil
	}
	return driverError{call, result}
}

func (e driverError) Error() string {
	text := fmt.Sprintf("%s failed: %s", e.call, describe(e.result))
	if cure, ok := cures[e.result]; ok {
		text += "; " + cure
	}
	return text
}

func (e driverError) Unwrap() error { return e.result }
