//go:build cuda

package cuda

import (
	"errors"
	"fmt"
	"sync"

	"gorgonia.org/cu"
)

// Card describes one of the machine's GPUs.
type Card struct {
	Ordinal            int
	Name               string
	Capability         string // such as "9.0"
	Memory, FreeMemory int64  // in bytes
	Unusable           error  // why Kiln cannot run on it, or nil
}

func (c Card) id() string { return fmt.Sprintf("cuda:%d", c.Ordinal) }

// limits are the attributes of a card from which its kernels are chosen.
type limits struct {
	capability      int // 90 for 9.0
	multiprocessors int
	maxShared       int // bytes of shared memory to a block
	largestCluster  int // in blocks; 0 on a card with no clusters
	cooperative     bool
}

const oldestCapability = 75

// Cards lists the machine's GPUs. The error wraps [ErrNoGPU] if there are none.
func Cards() ([]Card, error) {
	count, err := countCards()
	if err != nil {
		return nil, err
	}
	var cards []Card
	for _, g := range openAll(count) {
		cards = append(cards, g.Card)
		err = errors.Join(err, g.Close())
	}
	return cards, err
}

func countCards() (int, error) {
	count, err := cu.NumDevices()
	switch {
	case errors.Is(err, cu.FileNotFound): // from kernels/shim
		return 0, fmt.Errorf("%w: no NVIDIA driver is installed", ErrNoGPU)
	case errors.Is(err, stubDriver):
		return 0, fmt.Errorf("%w: libcuda.so.1 is the toolkit's stub, not a driver: take its folder off LD_LIBRARY_PATH", ErrNoGPU)
	case errors.Is(err, cu.NoDevice) || err == nil && count == 0:
		return 0, fmt.Errorf("%w: the NVIDIA driver finds no card", ErrNoGPU)
	case err != nil:
		return 0, failed("cuInit", err) // which the first call of all makes
	}
	// A driver runs the machine code of any toolkit of its own major version.
	if version := cu.Version(); version/1000 < toolkitVersion/1000 {
		return 0, fmt.Errorf("the NVIDIA driver supports CUDA %d.%d and this program was built with CUDA %d: "+
			"update the driver, or build on this machine with make gpu", version/1000, version%1000/10, toolkitVersion/1000)
	}
	return count, nil
}

// openAll opens the cards side by side, since only a context can tell the free memory, and making
// one takes a good part of a second. Those that are unusable come back closed.
func openAll(count int) []*gpu {
	all := make([]*gpu, count)
	var opening sync.WaitGroup
	for i := range all {
		opening.Go(func() { all[i], _ = openCard(i) })
	}
	opening.Wait()
	return all
}

func openBest(count int) (*gpu, error) {
	all := openAll(count)
	best := all[0]
	for _, g := range all[1:] {
		if g.Unusable == nil && (best.Unusable != nil || g.FreeMemory > best.FreeMemory) {
			best, g = g, best
		}
		_ = g.Close() // a card that is not wanted must not stop the one that is
	}
	return best, best.Unusable
}

// openCard returns the card even with an error, closed, and described as far as it could be.
func openCard(ordinal int) (*gpu, error) {
	mutex, _ := contextLocks.LoadOrStore(ordinal, new(sync.Mutex))
	g := &gpu{
		Card:        Card{Ordinal: ordinal},
		note:        func(string) {},
		closed:      true,
		mutex:       mutex.(*sync.Mutex),
		modules:     map[string]cu.Module{},
		allocations: map[cu.DevicePtr]bool{},
		programs:    map[*resources]bool{},
	}
	err := g.describe()
	if err == nil {
		err = g.start()
	}
	if err != nil {
		_ = g.Close()
		g.Unusable = fmt.Errorf("%s (%s) cannot be used: %w", g.id(), g.Name, err)
	}
	return g, g.Unusable
}

func (g *gpu) describe() error {
	card, err := cu.GetDevice(g.Ordinal)
	if err != nil {
		return failed("cuDeviceGet", err)
	}
	if g.Name, err = card.Name(); err != nil {
		return failed("cuDeviceGetName", err)
	}
	if g.Memory, err = card.TotalMem(); err != nil {
		return failed("cuDeviceTotalMem", err)
	}
	attribute := func(which cu.DeviceAttribute) (value int) {
		if err == nil {
			value, err = card.Attribute(which)
		}
		return value
	}
	major, minor := attribute(cu.ComputeCapabilityMajor), attribute(cu.ComputeCapabilityMinor)
	g.Capability = fmt.Sprintf("%d.%d", major, minor)
	g.limits = limits{
		capability:      10*major + minor,
		multiprocessors: attribute(cu.MultiprocessorCount),
		maxShared:       attribute(maxSharedAttribute),
		cooperative:     attribute(cooperativeAttribute) != 0,
	}
	// Eight blocks are portable. NVIDIA promises sixteen only on Hopper and the data centres' Blackwell.
	if attribute(clusterAttribute) != 0 {
		if g.largestCluster = 8; major <= 10 {
			g.largestCluster = 16
		}
	}
	if err == nil && g.capability < oldestCapability {
		return fmt.Errorf("its compute capability is %s and Kiln needs 7.5 or later: use another card or the CPU", g.Capability)
	}
	return failed("cuDeviceGetAttribute", err)
}

// start takes the card's primary context. Loading the first kernels proves that the build has code
// for the card.
func (g *gpu) start() (err error) {
	if g.context, err = cu.Device(g.Ordinal).RetainPrimaryCtx(); err != nil {
		return failed("cuDevicePrimaryCtxRetain", err)
	}
	g.closed = false
	return g.use(func() error {
		if g.copies, err = cu.MakeStream(cu.NonBlocking); err != nil {
			return failed("cuStreamCreate", err)
		}
		if _, err = g.function(gatherKernel.entry); err != nil {
			return err
		}
		g.FreeMemory, _, err = cu.MemInfo()
		return failed("cuMemGetInfo", err)
	})
}
