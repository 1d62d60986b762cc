package team_test

import (
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/kiln/kiln/device/cpu/internal/team"
)

// exercise runs jobs of many sizes. Its counts are plain, so the race detector checks the team's ordering.
func exercise(t *testing.T, caller team.Caller, size int, seed uint64) {
	t.Helper()
	defer caller.Leave()
	random := rand.New(rand.NewPCG(seed, 0))
	for round := range 1500 {
		tasks, threads := random.IntN(3*size), 1+random.IntN(size)
		runs, inUse := make([]int, tasks), make([]atomic.Bool, size)
		var clashes atomic.Int32
		caller.Do(func(task, thread int) {
			if thread >= threads || inUse[thread].Swap(true) {
				clashes.Add(1)
			}
			if runs[task]++; round%100 == 0 {
				time.Sleep(200 * time.Microsecond) // long enough for the others to fall asleep
			}
			inUse[thread].Store(false)
		}, tasks, threads)
		assert.Zero(t, clashes.Load())
		for _, n := range runs {
			assert.Equal(t, 1, n)
		}
	}
}

func TestEachTaskRunsOnceOnAThreadOfItsOwn(t *testing.T) {
	for _, size := range []int{1, 2, 3, 9} {
		crew := team.New(size)
		exercise(t, crew.Join(), size, 1)

		var callers sync.WaitGroup
		for seed := range uint64(3) {
			callers.Go(func() { exercise(t, crew.Join(), size, seed) })
		}
		callers.Wait()

		crew.Close()
		exercise(t, crew.Join(), size, 2)
	}
	exercise(t, team.Caller{}, 4, 3)
}

func TestHelpersWork(t *testing.T) {
	const size = 4
	crew := team.New(size)
	defer crew.Close()
	caller := crew.Join()
	defer caller.Leave()
	for range 3 {
		var met sync.WaitGroup
		met.Add(size)
		seen := make([]bool, size)
		caller.Do(func(_, thread int) {
			seen[thread] = true
			met.Done()
			met.Wait()
		}, size, size)
		assert.NotContains(t, seen, false)
		time.Sleep(time.Millisecond)
	}
}

func TestOtherCallersTakeTheHelpersPlaces(t *testing.T) {
	crew := team.New(2)
	defer crew.Close()
	first, second := crew.Join(), crew.Join()
	defer first.Leave()
	defer second.Leave()
	for _, caller := range []*team.Caller{&first, &second} {
		caller.Do(func(_, thread int) {
			assert.Zero(t, thread)
			time.Sleep(time.Millisecond)
		}, 4, 2)
	}
}
