package graph

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"sync"

	"gorgonia.org/tensor"

	"github.com/kiln/kiln/device"
	"github.com/kiln/kiln/device/pages"
)

// maxPrograms bounds the memory of a session that is fed ever new shapes.
const maxPrograms = 32

var errClosed = errors.New("the session is closed")

// Session runs nodes on a device, and keeps their variables there. It is safe for concurrent use.
type Session struct {
	// Unfused, if set before the first run, has the device launch one kernel for each operation.
	Unfused bool

	dev device.Device

	stateLock sync.Mutex
	state     map[*Node]device.Buffer

	runLock  sync.Mutex
	programs map[string]*Program
}

// Feeds gives placeholders their values, as tensors of any numeric type.
type Feeds map[*Node]tensor.Tensor

// NewSession starts a session, in which every variable has its initial value.
func NewSession(dev device.Device) *Session {
	return &Session{dev: dev, state: map[*Node]device.Buffer{}, programs: map[string]*Program{}}
}

// Run computes the fetches and returns their values in order, with nil for an action such as
// [Optimizer.Minimize]. Each set of fetches and fed shapes is compiled the first time that it is run.
func (s *Session) Run(feeds Feeds, fetches ...*Node) ([]*tensor.Dense, error) {
	values, shapes := map[*Node][]float32{}, map[*Node]Shape{}
	for n, t := range feeds {
		var err error
		if values[n], shapes[n], err = flatten(t); err != nil {
			return nil, fmt.Errorf("feeding %v: %w", n, err)
		}
		if n != nil && len(shapes[n]) == len(n.shape)-1 { // a tensor's one-row slice loses its first dimension
			shapes[n] = shapes[n].padded(len(n.shape))
		}
	}
	s.runLock.Lock()
	defer s.runLock.Unlock()
	p, err := s.program(shapes, fetches)
	if err != nil {
		return nil, err
	}
	for n := range p.feeds {
		if err := p.Feed(n, values[n]); err != nil {
			return nil, err
		}
	}
	if err := p.Run(1); err != nil {
		return nil, err
	}
	results := make([]*tensor.Dense, len(fetches))
	for i, n := range fetches {
		if n.kind == action {
			continue
		}
		flat := make([]float32, p.shapes[n].size())
		if err := p.Fetch(n, flat); err != nil {
			return nil, err
		}
		results[i] = asTensor(flat, p.shapes[n], n.fetchAs)
	}
	return results, nil
}

// program finds or compiles the program for a run.
func (s *Session) program(shapes map[*Node]Shape, fetches []*Node) (*Program, error) {
	nodes := slices.Concat(fetches, slices.Collect(maps.Keys(shapes)))
	for _, n := range nodes {
		if err := n.Err(); err != nil {
			return nil, err
		}
	}
	slices.SortFunc(nodes[len(fetches):], func(a, b *Node) int { return cmp.Compare(a.id, b.id) })
	key := strconv.AppendInt(nil, int64(len(fetches)), 36)
	for _, n := range nodes {
		for _, number := range append([]int{int(n.id), len(shapes[n])}, shapes[n]...) {
			key = strconv.AppendInt(append(key, ' '), int64(number), 36)
		}
	}
	if p := s.programs[string(key)]; p != nil {
		return p, nil
	}
	if len(s.programs) == maxPrograms {
		s.closePrograms()
	}
	p, err := s.Compile(shapes, fetches...)
	if err == nil {
		s.programs[string(key)] = p
	}
	return p, err
}

// Set gives a variable a new value.
func (s *Session) Set(variable *Node, t tensor.Tensor) error {
	values, shape, err := flatten(t)
	if err := cmp.Or(variable.Err(), err); err != nil {
		return err
	}
	if variable.kind != numbers || !variable.shape.admits(shape) {
		return fmt.Errorf("cannot set %v to a tensor of shape %v", variable, shape)
	}
	return s.Write(variable, device.Bytes(values))
}

// Read returns the bytes of a node that [State] lists. [device.View] gives them their type.
func (s *Session) Read(n *Node) ([]byte, error) {
	s.runLock.Lock()
	defer s.runLock.Unlock()
	buffer, err := s.buffer(n)
	if err != nil {
		return nil, err
	}
	contents := pages.Make[byte](buffer.Size())
	return contents, s.dev.Read(contents, buffer)
}

// Write is the inverse of [Session.Read].
func (s *Session) Write(n *Node, contents []byte) error {
	s.runLock.Lock()
	defer s.runLock.Unlock()
	buffer, err := s.buffer(n)
	if err != nil {
		return err
	}
	if n.state.shared || len(contents) != buffer.Size() || n.kind == counter && device.View[int64](contents)[0] < 0 {
		return fmt.Errorf("cannot write these %d bytes to %v", len(contents), n)
	}
	return s.dev.Write(buffer, contents)
}

// buffer returns a stateful node's memory, which it fills on first use.
func (s *Session) buffer(n *Node) (buffer device.Buffer, err error) {
	if n.Err() != nil || n.state == nil {
		return nil, cmp.Or(n.Err(), fmt.Errorf("%v is not a variable", n))
	}
	s.stateLock.Lock()
	defer s.stateLock.Unlock()
	if s.state == nil {
		return nil, errClosed
	}
	buffer = s.state[n]
	if buffer != nil {
		return buffer, nil
	}
	if n.state.shared {
		buffer, err = s.dev.Share(n.state.initial)
	} else if buffer, err = s.dev.Alloc(n.shape.size() * n.state.element.Size()); err == nil && n.state.initial != nil {
		if err = s.dev.Write(buffer, n.state.initial); err != nil {
			s.dev.Free(buffer)
		}
	}
	if err != nil {
		return nil, err
	}
	s.state[n] = buffer
	return buffer, nil
}

// Release frees the memory of stateful nodes that no open program uses. Their next use starts afresh.
func (s *Session) Release(nodes ...*Node) {
	s.runLock.Lock()
	defer s.runLock.Unlock()
	s.closePrograms()
	s.stateLock.Lock()
	defer s.stateLock.Unlock()
	for _, n := range nodes {
		if buffer := s.state[n]; buffer != nil {
			s.dev.Free(buffer)
			delete(s.state, n)
		}
	}
}

// Close releases all that the session holds. Close its compiled programs first. The device stays open.
func (s *Session) Close() {
	s.stateLock.Lock()
	nodes := slices.Collect(maps.Keys(s.state))
	s.stateLock.Unlock()
	s.Release(nodes...)
	s.stateLock.Lock()
	defer s.stateLock.Unlock()
	s.state = nil
}

func (s *Session) closePrograms() {
	for _, p := range s.programs {
		p.Close()
	}
	clear(s.programs)
}
