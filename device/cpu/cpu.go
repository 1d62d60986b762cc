package cpu

import (
	"cmp"
	"fmt"
	"runtime"

	"github.com/klauspost/cpuid/v2"

	"github.com/kiln/kiln/device"
	"github.com/kiln/kiln/device/cpu/internal/simd"
	"github.com/kiln/kiln/device/cpu/internal/team"
	"github.com/kiln/kiln/device/internal/host"
)

// Options configure a device. The zero value is the fastest.
type Options struct {
	// Threads is the most threads that the device's programs use together. It is capped at GOMAXPROCS,
	// which 0 also stands for. Results do not depend on it.
	Threads int

	// Instructions is one of [InstructionSets]. If it is empty, the environment variable KILN_CPU
	// chooses, and if that is empty too, the fastest is used.
	Instructions string
}

// InstructionSets lists those of "avx512", "avx2" and "go" that this processor can run, the fastest first.
func InstructionSets() (names []string) {
	for _, set := range simd.Available() {
		names = append(names, set.Name)
	}
	return names
}

type processor struct {
	host.Memory
	kernels *simd.Set
	team    *team.Team
}

// New returns a device that computes on this machine's cores.
func New(o Options) (device.Device, error) {
	p, err := open(o)
	if err != nil {
		return nil, err
	}
	return p, nil
}

func open(o Options) (*processor, error) {
	if o.Threads < 0 {
		return nil, fmt.Errorf("cannot use %d threads", o.Threads)
	}
	kernels, err := simd.Choose(o.Instructions)
	if err != nil {
		return nil, err
	}
	cores := runtime.GOMAXPROCS(0)
	p := &processor{kernels: kernels, team: team.New(min(cmp.Or(o.Threads, cores), cores))}
	runtime.AddCleanup(p, (*team.Team).Close, p.team)
	return p, nil
}

func (p *processor) Info() device.Info {
	name := fmt.Sprintf("%s (%s)", cmp.Or(cpuid.CPU.BrandName, runtime.GOARCH), p.kernels.Name)
	return device.Info{ID: "cpu", Name: name, Threads: p.team.Size()}
}

// Write shares a large copy among the threads, each of which then has the rows that it will work on in
// its own cache. The pieces are small because Go's copy goes round the caches past two megabytes.
func (p *processor) Write(dst device.Buffer, src []byte) error {
	const size = 256 << 10
	if len(src) <= 8*size || len(src) > dst.Size() {
		return p.Memory.Write(dst, src)
	}
	caller := p.team.Join()
	defer caller.Leave()
	caller.Do(func(i, _ int) {
		copy(host.Contents(dst)[i*size:], src[i*size:min((i+1)*size, len(src))])
	}, divUp(len(src), size), p.team.Size())
	return nil
}

func (p *processor) Close() error {
	p.team.Close()
	return nil
}
