package cpu

import (
	"github.com/kiln/kiln/device"
	"github.com/kiln/kiln/device/cpu/internal/simd"
	"github.com/kiln/kiln/device/cpu/internal/team"
	"github.com/kiln/kiln/device/internal/host"
)

// program is a plan as a list of stages.
type program struct {
	processor          *processor
	jobs               []job
	seam               *job      // unless nil, the last job and the first of the next step as one
	spaces             []scratch // for each thread
	cost               int       // of a step
	prologue, epilogue job       // what each Run does first and last
}

// job is a stage that is bound to its threads' scratch.
type job struct {
	name            string
	run             team.Task
	pieces, threads int
	scratch         int // floats for each thread
}

// compiler turns operations into stages. Its methods take slices or matrices rather than a plan's
// values wherever fused layers use them too.
type compiler struct {
	*simd.Set
	values             *host.Values
	threads            int
	merging            bool // whether the stages being added are those of one chain, and so have one batch
	stages             []stage
	prologue, epilogue []func() // each list may run in any order or at once
}

func (p *processor) Load(plan *device.Plan) (device.Program, error) {
	c := &compiler{Set: p.kernels, values: host.Bind(plan), threads: p.team.Size()}
	for _, op := range c.fuse(plan) {
		if err := c.operation(op); err != nil {
			return nil, err
		}
	}

	prog := &program{processor: p, prologue: c.chores(c.prologue), epilogue: c.chores(c.epilogue), spaces: make([]scratch, c.threads)}
	for _, s := range c.stages {
		prog.jobs = append(prog.jobs, prog.bind(s))
		prog.cost += s.cost
	}
	// A sliced first stage reads no parameter but its slices' weights. As long as no slice is shared, the
	// same piece of the updates wrote those, so the next step need not wait for the other pieces.
	if n := len(c.stages); n > 1 && c.stages[0].axis == bySlices && c.stages[n-1].axis == byWeights {
		if seam := prog.bind(c.stages[n-1].then(c.stages[0])); seam.pieces <= c.stages[0].ample {
			prog.seam = &seam
		}
	}
	prog.makeSpaces()
	return prog, nil
}

func (c *compiler) chores(all []func()) job {
	return job{run: func(i, _ int) { all[i]() }, pieces: len(all), threads: c.threads}
}

func (p *program) bind(s stage) job {
	spaces := p.spaces
	threads, pieces := s.cut(len(spaces))
	return job{s.name, func(i, thread int) { s.run(piece{i, pieces}, spaces[thread]) }, pieces, threads, s.scratch}
}

// makeSpaces gives each thread the most scratch that any of its jobs needs.
func (p *program) makeSpaces() {
	jobs := p.jobs
	if p.seam != nil {
		jobs = append([]job{*p.seam}, jobs...)
	}
	for thread := range p.spaces {
		need := 0
		for _, j := range jobs {
			if thread < j.threads {
				need = max(need, j.scratch)
			}
		}
		if need > 0 {
			p.spaces[thread] = secluded(need)
		}
	}
}

func (p *program) Run(steps int) error {
	var caller team.Caller
	if float64(steps)*float64(p.cost) >= worthWaking {
		caller = p.processor.team.Join()
	}
	caller.Do(p.prologue.run, p.prologue.pieces, p.prologue.threads)
	first := 0
	for left := steps; left > 0; left-- {
		for i := first; i < len(p.jobs); i++ {
			j := &p.jobs[i]
			if p.seam != nil && i == len(p.jobs)-1 && left > 1 {
				j, first = p.seam, 1
			}
			caller.Do(j.run, j.pieces, j.threads)
		}
	}
	caller.Do(p.epilogue.run, p.epilogue.pieces, p.epilogue.threads)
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

func (p *program) Close() { *p = program{processor: p.processor} }
