//go:build cuda

package cuda

import (
	"errors"
	"slices"

	"gorgonia.org/cu"

	"github.com/kiln/kiln/device"
)

// resources is what a program holds on the card.
type resources struct {
	gpu      *gpu
	stream   cu.Stream
	memory   []cu.DevicePtr
	graphs   []*graph
	released bool
}

// run calls start to give the stream its work, and waits for that even if start fails part way.
func (r *resources) run(start func() error) error {
	return r.gpu.use(func() error {
		if r.released {
			return errors.New("the program has been closed")
		}
		err := start()
		if waited := r.stream.Synchronize(); err == nil {
			err = failed("cuStreamSynchronize", waited)
		}
		return err
	})
}

func (r *resources) Close() {
	_ = r.gpu.use(func() error { // closing the card has released them already
		r.release()
		return nil
	})
}

func (r *resources) release() {
	if r.released {
		return
	}
	r.released = true
	for _, g := range r.graphs {
		g.destroy()
	}
	_ = r.stream.Destroy()
	r.gpu.free(r.memory...)
	r.gpu.mutex.Lock()
	defer r.gpu.mutex.Unlock()
	delete(r.gpu.programs, r)
}

// replayed is a program that replays its launches as graphs.
type replayed struct {
	*resources
	opening recording
	step    []*launch
	lengths []recording // of ever fewer steps, down to one
}

// recording is launches that become a graph when they are first run.
type recording struct {
	steps    int
	launches []*launch
	graph    *graph
}

// replayed makes the program that starts each run with some launches, and then takes the variants of a
// step in turn. There are at most two, so each graph but the shortest is an even number of steps.
func (b *builder) replayed(opening []*launch, variants ...[]*launch) device.Program {
	p := &replayed{resources: b.resources, opening: recording{launches: opening}, step: variants[0]}
	longest := max(2, launchesPerGraph/max(len(p.step), 1)&^1)
	for _, steps := range slices.Compact([]int{longest, 2, 1}) {
		r := recording{steps: steps}
		for i := range steps {
			r.launches = append(r.launches, variants[i%len(variants)]...)
		}
		p.lengths = append(p.lengths, r)
	}
	return p
}

func (p *replayed) Run(steps int) error {
	if steps <= 0 {
		return nil
	}
	return p.run(func() error {
		err := p.play(&p.opening)
		for i := range p.lengths {
			for r := &p.lengths[i]; steps >= r.steps && err == nil; steps -= r.steps {
				err = p.play(r)
			}
		}
		return err
	})
}

func (p *replayed) play(r *recording) error {
	if err := p.record(r); err != nil || r.graph == nil {
		return err
	}
	return r.graph.launch(p.stream)
}

func (p *replayed) recordAll() error {
	if err := p.record(&p.opening); err != nil {
		return err
	}
	for i := range p.lengths {
		if err := p.record(&p.lengths[i]); err != nil {
			return err
		}
	}
	return nil
}

// record makes a recording's graph, unless it has one or needs none.
func (p *replayed) record(r *recording) (err error) {
	if r.graph != nil || len(r.launches) == 0 {
		return nil
	}
	p.gpu.mutex.Lock()
	defer p.gpu.mutex.Unlock()
	r.graph, err = capture(p.stream, func() error {
		for _, l := range r.launches {
			if err := l.start(p.stream); err != nil {
				return err
			}
		}
		return nil
	})
	if err == nil {
		p.graphs = append(p.graphs, r.graph)
	}
	return err
}

func (p *replayed) Kernels() []string {
	names := make([]string, len(p.step))
	for i, l := range p.step {
		names[i] = l.name
	}
	return names
}
