//go:build !cuda

package train

import (
	"errors"
	"os"

	"github.com/kiln/kiln/device"
)

const anyCard = -1

var errNoGPU = errors.New("no NVIDIA driver was found")

// driverFiles exist where NVIDIA's driver is running: on Linux, and under WSL.
var driverFiles = []string{"/dev/nvidiactl", "/usr/lib/wsl/lib/libcuda.so.1"}

var openCard = func(int, func(string)) (device.Device, error) { return nil, whyNoCard() }

func cards() []Candidate { return []Candidate{{Name: "cuda", Unusable: whyNoCard()}} }

func whyNoCard() error {
	for _, file := range driverFiles {
		if _, err := os.Stat(file); err == nil {
			return errors.New("this machine has an NVIDIA driver, but this program was built without CUDA: build it with 'make gpu'")
		}
	}
	return errNoGPU
}
