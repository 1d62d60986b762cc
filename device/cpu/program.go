package cpu

import (
	"github.com/kiln/kiln/device"
	"github.com/kiln/kiln/device/cpu/internal/simd"
	"github.com/kiln/kiln/device/cpu/internal/team"
	"github.com/kiln/kiln/device/internal/host"
)

// program is a plan as a list of stages.
type program struct {
	processor *processor
	jobs      []job
	cost      int      // of a step
	prologue  []func() // what each Run does first
}

// job is a stage that is bound to its threads' scratch.
type job struct {
	name           string
	run            team.Task
	tasks, threads int
}

// compiler turns operations into stages. Its methods take slices or matrices rather than a plan's
// values wherever fused layers use them too.
type compiler struct {
	*simd.Set
	values   *host.Values
	threads  int
	stages   []stage
	prologue []func()
}

func (p *processor) Load(plan *device.Plan) (device.Program, error) {
	c := &compiler{Set: p.kernels, values: host.Bind(plan), threads: p.team.Size()}
	for _, op := range c.fuse(plan) {
		if err := c.operation(op); err != nil {
			return nil, err
		}
	}

	prog := &program{processor: p, prologue: c.prologue}
	spaces := make([]scratch, c.threads)
	for _, s := range c.stages {
		threads, pieces := s.cut(c.threads)
		for i := range threads {
			if len(spaces[i]) < s.scratch {
				spaces[i] = floats(s.scratch)
			}
		}
		run := func(task, thread int) { s.run(piece{task, pieces}, spaces[thread]) }
		prog.jobs = append(prog.jobs, job{s.name, run, pieces, threads})
		prog.cost += s.cost
	}
	return prog, nil
}

func (p *program) Run(steps int) error {
	var caller team.Caller
	if float64(steps)*float64(p.cost) >= worthWaking {
		caller = p.processor.team.Join()
	}
	for _, prepare := range p.prologue {
		prepare()
	}
	for range steps {
		for i := range p.jobs {
			j := &p.jobs[i]
			caller.Do(j.run, j.tasks, j.threads)
		}
	}
	caller.Leave()
	return nil
}

func (p *program) Kernels() []string {
	names := make([]string, len(p.jobs))
	for i, j := range p.jobs {
		names[i] = j.name
	}
	return names
}

func (p *program) Close() { p.jobs, p.prologue = nil, nil }
