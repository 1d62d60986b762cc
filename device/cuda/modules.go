//go:build cuda

package cuda

import (
	"fmt"

	"gorgonia.org/cu"

	"github.com/kiln/kiln/kernels"
)

// usualShared is the most shared memory that a block may have without asking, in bytes.
const usualShared = 48 << 10

// function finds a kernel on the card. A family is loaded when it is first wanted, for a quick start.
func (g *gpu) function(e entry) (cu.Function, error) {
	g.mutex.Lock()
	defer g.mutex.Unlock()
	module, loaded := g.modules[e.family]
	if !loaded {
		image, err := kernels.Image(e.family)
		if err != nil {
			return cu.Function{}, err
		}
		if module, err = cu.LoadData(string(image)); err != nil {
			return cu.Function{}, failed("cuModuleLoadData", err)
		}
		g.modules[e.family] = module
	}
	f, err := module.Function(e.name)
	if err != nil {
		return f, fmt.Errorf("kernel %s: %w", e.name, failed("cuModuleGetFunction", err))
	}
	return f, nil
}

// functionWith finds a kernel, and lets it have some bytes of shared memory. Programs share functions, so
// the limit is only ever raised to the card's own.
func (g *gpu) functionWith(e entry, shared int) (cu.Function, error) {
	f, err := g.function(e)
	if err == nil && shared > usualShared {
		err = allowShared(f, g.maxShared)
	}
	return f, err
}

func (g *gpu) unloadModules() {
	g.mutex.Lock()
	defer g.mutex.Unlock()
	for _, module := range g.modules {
		_ = module.Unload()
	}
}
