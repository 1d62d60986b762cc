// Package team shares the tasks of a job among threads, at a cost of well under a microsecond a job.
//
// Each thread is dealt a run of tasks, the same run for the same job, so their data stays in its cache.
// One that finishes takes tasks from the far end of the others' runs. The caller is a member, and waits
// only for tasks that have been started, so a helper that is asleep or has no core delays nobody.
// Whoever has nothing to do spins briefly and then sleeps.
package team

import (
	"sync"
	"sync/atomic"
	"time"
)

// patience is how long a thread spins before it sleeps. It is a few times what waking costs.
const patience = 100 * time.Microsecond

// longestAbsence is a few of an operating system's time slices.
const longestAbsence = 20 * time.Millisecond

// Task does one part of a job. No two tasks run at once with the same thread number.
type Task func(task, thread int)

// Team is a caller and its helpers. It is safe for concurrent use.
type Team struct {
	members []member // the caller first
	hire    sync.Once
	dismiss sync.Once
	closed  chan struct{}

	callers atomic.Int32 // between Join and Leave
	led     atomic.Bool  // whether one of them has the helpers

	_      [cacheLines]byte
	helped atomic.Int64 // tasks that the helpers have ever finished
	_      [cacheLines]byte
}

// cacheLines keeps fields apart, allowing for processors that fetch lines in pairs.
const cacheLines = 128

type member struct {
	// A thread reads the job only after taking one of its tasks, and the job cannot end, or be
	// replaced, until that task is reported.
	run    atomic.Uint64 // the tasks left: the first in the upper half, the end in the lower
	job    Task
	width  int                     // the number of threads that it may take tasks from, its own included
	_      [2*cacheLines - 24]byte // a whole number of lines, so that those three never straddle two
	bell   chan struct{}
	asleep atomic.Bool
	_      [2*cacheLines - 12]byte
}

// New returns a team of a number of threads, the caller's included. Helpers start when first needed.
func New(size int) *Team {
	t := &Team{members: make([]member, size), closed: make(chan struct{})}
	for i := range t.members {
		t.members[i].bell = make(chan struct{}, 1)
	}
	return t
}

// Size is the number of threads.
func (t *Team) Size() int { return len(t.members) }

// Close ends the helpers. Jobs still run, on the caller's thread.
func (t *Team) Close() { t.dismiss.Do(func() { close(t.closed) }) }

// Caller is a goroutine's hold on a team. The zero Caller works alone.
type Caller struct {
	team   *Team
	leads  bool
	helped int64 // the team's count when the last job ended
}

// Join starts a series of jobs. One caller at a time has the helpers, less one for each other caller,
// since those need cores too.
func (t *Team) Join() Caller {
	t.callers.Add(1)
	return Caller{team: t}
}

// Leave ends the series.
func (c *Caller) Leave() {
	if c.team == nil {
		return
	}
	if c.leads {
		for i := range c.team.members {
			c.team.members[i].job = nil // or the helpers would keep its data alive
		}
		c.team.led.Store(false)
	}
	c.team.callers.Add(-1)
}

// Do runs each of a job's tasks once, on threads numbered below a limit, and waits for them all.
func (c *Caller) Do(job Task, tasks, threads int) {
	if threads = c.recruit(min(threads, tasks)); threads <= 1 {
		for task := range tasks {
			job(task, 0)
		}
		return
	}
	t := c.team
	for i := threads - 1; i >= 0; i-- {
		m := &t.members[i]
		// With one task each, only the caller looks for one that is left over: looking is not free.
		if m.job, m.width = job, threads; tasks == threads && i > 0 {
			m.width = 1
		}
		m.run.Store(uint64(i*tasks/threads)<<32 | uint64((i+1)*tasks/threads))
		m.wake()
	}
	c.helped += int64(tasks - t.work(0))
	for finished := func() bool { return t.helped.Load() == c.helped }; !spin(finished); {
		t.members[0].sleep(finished, nil)
	}
}

// recruit returns the number of threads that the caller may have, of those that it wants.
func (c *Caller) recruit(wanted int) int {
	t := c.team
	if t == nil || wanted <= 1 {
		return 1
	}
	if !c.leads {
		if t.led.Load() || !t.led.CompareAndSwap(false, true) {
			return 1
		}
		c.leads, c.helped = true, t.helped.Load()
		t.hire.Do(func() {
			for i := 1; i < t.Size(); i++ {
				go t.help(i)
			}
		})
	}
	return min(wanted, t.Size()+1-int(t.callers.Load()))
}

// help is a helper's life. Where cores are short, it is often woken onto the caller's own core, and then
// does one task and spins while the caller cannot deal the next. So each time that it falls idle at once,
// it stays away for longer.
func (t *Team) help(thread int) {
	m := &t.members[thread]
	for absence := time.Duration(0); m.sleep(m.hasTasks, t.closed); time.Sleep(absence) {
		woken := time.Now()
		for spin(m.hasTasks) {
			t.helped.Add(int64(t.work(thread)))
			t.members[0].wake()
		}
		if time.Since(woken) < patience+patience/2 {
			absence = min(2*absence+patience, longestAbsence)
		} else {
			absence = 0
		}
	}
}

// work runs the thread's own tasks, then others', and returns the number.
func (t *Team) work(thread int) (done int) {
	own := &t.members[thread]
	for task, ok := own.take(true); ok; task, ok = own.take(true) {
		own.job(task, thread)
		done++
	}
	// A helper that holds no task is not holding the job open: the next, which may have no place for
	// it, could start at any time.
	if done == 0 && thread != 0 {
		return 0
	}
	for i, width := 1, own.width; i < width; i++ {
		other := &t.members[(thread+i)%width]
		for task, ok := other.take(false); ok; task, ok = other.take(false) {
			other.job(task, thread)
			done++
		}
	}
	return done
}

func (m *member) hasTasks() bool {
	run := m.run.Load()
	return uint32(run>>32) < uint32(run)
}

// take claims the first or the last of a member's tasks.
func (m *member) take(first bool) (task int, ok bool) {
	for {
		run := m.run.Load()
		from, to := uint32(run>>32), uint32(run)
		switch {
		case from >= to:
			return 0, false
		case first && m.run.CompareAndSwap(run, run+1<<32):
			return int(from), true
		case !first && m.run.CompareAndSwap(run, run-1):
			return int(to - 1), true
		}
	}
}

// sleep returns true when woken, or at once if ready is true, and false if stop closes first.
func (m *member) sleep(ready func() bool, stop <-chan struct{}) bool {
	m.asleep.Store(true)
	defer m.asleep.Store(false)
	if !ready() {
		select {
		case <-m.bell:
		case <-stop:
			return false
		}
	}
	return true
}

// spin reports whether ready came true before patience ran out.
func spin(ready func() bool) bool {
	var start time.Time
	for {
		for range 200 {
			if ready() {
				return true
			}
			pause()
		}
		if start.IsZero() {
			start = time.Now()
		} else if time.Since(start) > patience {
			return false
		}
	}
}

func (m *member) wake() {
	if m.asleep.Load() && m.asleep.Swap(false) {
		select {
		case m.bell <- struct{}{}:
		default:
		}
	}
}
