package train

import (
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/kiln/kiln/device"
	"github.com/kiln/kiln/device/cpu"
	"github.com/kiln/kiln/device/reference"
	"github.com/kiln/kiln/train/internal/memory"
)

// maxThreads is far above any count that pays.
const maxThreads = 1024

// OpenOptions adjusts how a device is chosen. The zero value suits most programs.
type OpenOptions struct {
	Threads    int          // of the CPU; 0 for all the cores allowed
	NoFallback bool         // "cuda" fails, in place of using the CPU, on a machine with no GPU or driver
	Note       func(string) // hears when the CPU is used in place of a GPU, or a fast path is given up
}

// Open opens a device by name: "auto", "cpu", "cuda", "cuda:N" or "reference".
//
// "auto", like the empty name, takes the card with the most free memory, and the CPU when no card can
// do the job. "cuda" uses the CPU only if there is no GPU or driver at all: a GPU that cannot be used
// is an error.
func Open(name string, options OpenOptions) (device.Device, error) {
	if options.Threads < 0 || options.Threads > maxThreads {
		return nil, settingErrorf("threads must be from 1 to %d, not %d", maxThreads, options.Threads)
	}
	if options.Note == nil {
		options.Note = func(string) {}
	}
	switch name {
	case "cpu":
		return options.cpu()
	case "reference":
		return reference.New(), nil
	case "", "auto":
		card, err := openCard(anyCard, options.Note)
		if err != nil {
			return options.insteadOf(err)
		}
		return automatic{card, options}, nil
	}
	ordinal := anyCard
	if name != "cuda" {
		digits, ok := strings.CutPrefix(name, "cuda:")
		n, err := strconv.ParseUint(digits, 10, 16)
		if !ok || err != nil {
			return nil, settingErrorf("there is no device %q: choose from auto, cpu, cuda, cuda:N, reference", name)
		}
		ordinal = int(n)
	}
	card, err := openCard(ordinal, options.Note)
	if errors.Is(err, errNoGPU) && !options.NoFallback {
		return options.insteadOf(err)
	}
	return card, err
}

func (o OpenOptions) cpu() (device.Device, error) { return cpu.New(cpu.Options{Threads: o.Threads}) }

func (o OpenOptions) insteadOf(cause error) (device.Device, error) {
	o.Note(fmt.Sprintf("using the CPU: %v", cause))
	return o.cpu()
}

// automatic is a card that gives way to the CPU if a job does not fit it.
type automatic struct {
	device.Device
	options OpenOptions
}

// place finds room for a job that takes some bytes of data, already in host memory, and of working
// memory. It returns the device to use, which the caller closes if it is not the one given.
func place(dev device.Device, dataBytes, workBytes int64) (device.Device, error) {
	info := dev.Info()
	if info.OnHost() {
		return dev, memory.Check("the model with its batch", workBytes)
	}
	if dataBytes+workBytes <= info.FreeMemory {
		return dev, nil
	}
	err := fmt.Errorf("the data (%s) and the model with its batch (%s) do not fit in the %s free on %s",
		memory.Format(dataBytes), memory.Format(workBytes), memory.Format(info.FreeMemory), info.ID)
	auto, ok := dev.(automatic)
	if !ok {
		return dev, fmt.Errorf("%w: free some of its memory, or use the CPU", err)
	}
	host, err := auto.options.insteadOf(err)
	if err != nil {
		return dev, err
	}
	return place(host, dataBytes, workBytes)
}

// Candidate is something that might be trained on.
type Candidate struct {
	Name        string // as [Open] takes it
	Description string
	Unusable    error // nil if it can be used
}

// Candidates lists the machine's devices, and says of each that cannot be used why not.
func Candidates() []Candidate {
	host := Candidate{Name: "cpu"}
	dev, err := OpenOptions{}.cpu()
	host.Unusable = err
	if err == nil {
		host.Description = fmt.Sprintf("%s, %d threads", dev.Info().Name, dev.Info().Threads)
		host.Unusable = dev.Close()
	}
	return append(cards(), host, Candidate{Name: "reference", Description: reference.New().Info().Name})
}
