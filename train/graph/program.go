package graph

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/kiln/kiln/device"
)

// Program is some nodes compiled for fixed shapes. It runs any number of steps in one call, and
// allocates nothing. One goroutine at a time may use it; several programs of a session may run at once,
// as long as none changes what another reads.
type Program struct {
	session        *Session
	plan           device.Plan
	loaded         device.Program
	kernels        []string
	shapes         map[*Node]Shape
	feeds, fetches map[*Node]device.Buffer
	owned          []device.Buffer
}

// Compile prepares to run the fetches, given the shape of each placeholder that they need.
func (s *Session) Compile(placeholders map[*Node]Shape, fetches ...*Node) (*Program, error) {
	if s.dev == nil {
		return nil, errors.New("the session has no device")
	}
	for _, n := range fetches {
		if err := n.Err(); err != nil {
			return nil, err
		}
		if n.kind != numbers && n.kind != action {
			return nil, fmt.Errorf("cannot fetch %v: read it from the session", n.kind)
		}
	}
	for n := range placeholders {
		if n.Err() != nil || !n.placeholder {
			return nil, cmp.Or(n.Err(), fmt.Errorf("cannot feed %v, which is not a placeholder", n))
		}
	}
	p := &Program{
		session: s, plan: device.Plan{Fuse: !s.Unfused}, shapes: map[*Node]Shape{},
		feeds: map[*Node]device.Buffer{}, fetches: map[*Node]device.Buffer{},
	}
	if err := lower(p, placeholders, fetches); err != nil {
		p.Close()
		return nil, err
	}
	loaded, err := s.dev.Load(&p.plan)
	if err != nil {
		p.Close()
		return nil, err
	}
	p.loaded, p.kernels = loaded, loaded.Kernels()
	return p, nil
}

// Feed sets a placeholder, or its first elements, for the runs that follow.
func (p *Program) Feed(placeholder *Node, values []float32) error {
	if buffer := p.feeds[placeholder]; buffer != nil {
		return p.session.dev.Write(buffer, device.Bytes(values))
	}
	return fmt.Errorf("the program does not read %v", placeholder)
}

// Run takes some steps.
func (p *Program) Run(steps int) error {
	if p.loaded == nil {
		return errors.New("the program is closed")
	}
	return p.loaded.Run(steps)
}

// Fetch copies a fetched node's value in the last step, or its first elements, to dst.
func (p *Program) Fetch(n *Node, dst []float32) error {
	if buffer := p.fetches[n]; buffer != nil {
		return p.session.dev.Read(device.Bytes(dst), buffer)
	}
	return fmt.Errorf("the program does not fetch %v", n)
}

// Plan is what the device was given.
func (p *Program) Plan() *device.Plan { return &p.plan }

// Kernels names what the device launches in a step.
func (p *Program) Kernels() []string { return p.kernels }

// Close releases the program's memory. The session's state stays.
func (p *Program) Close() {
	if p.loaded != nil {
		p.loaded.Close()
	}
	for _, buffer := range p.owned {
		p.session.dev.Free(buffer)
	}
	p.loaded, p.owned, p.feeds, p.fetches = nil, nil, nil, nil
}
