package cpu

import (
	"sync"
	"time"
)

// Peak measures the float32 operations a second that a device's threads reach together when they do
// nothing but multiply and add. It takes about a fifth of a second.
func Peak(o Options) (flops float64, err error) {
	p, err := open(o)
	if err != nil {
		return 0, err
	}
	defer p.Close()
	const trials, length, rounds = 10, 20 * time.Millisecond, 20_000
	for range trials {
		var running sync.WaitGroup
		done, start := make([]int, p.team.Size()), time.Now()
		for i := range done {
			running.Go(func() {
				for time.Since(start) < length {
					done[i] += p.kernels.Spin(rounds)
				}
			})
		}
		running.Wait()
		seconds, total := time.Since(start).Seconds(), 0
		for _, n := range done {
			total += n
		}
		flops = max(flops, float64(total)/seconds)
	}
	return flops, nil
}
