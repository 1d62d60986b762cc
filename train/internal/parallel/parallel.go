// Package parallel shares a pass over a large array among the cores.
package parallel

import (
	"cmp"
	"runtime"
	"sync"
)

// worthSharing is the bytes that take a few times as long to go through as another core takes to wake.
const worthSharing = 1 << 20

// Ranges cuts n items, of some bytes each, into a range for each core that they can keep busy. It calls
// work on all the ranges at once, and waits for them.
func Ranges(n, bytes int, work func(from, to int)) {
	_ = Try(n, bytes, func(from, to int) error {
		work(from, to)
		return nil
	})
}

// Try is [Ranges] for work that can fail. It returns the error of the first range that has one.
func Try(n, bytes int, work func(from, to int) error) error {
	parts := min(n, n*bytes/worthSharing, runtime.GOMAXPROCS(0))
	if parts <= 1 {
		return work(0, n)
	}
	return Each(parts, func(part int) error { return work(part*n/parts, (part+1)*n/parts) })
}

// Each does one or more parts at once, the first on the caller's goroutine, and waits for them. It returns
// the error of the first part that has one.
func Each(parts int, work func(part int) error) error {
	failures := make([]error, parts)
	var group sync.WaitGroup
	for part := 1; part < parts; part++ {
		group.Go(func() { failures[part] = work(part) })
	}
	failures[0] = work(0)
	group.Wait()
	return cmp.Or(failures...)
}
