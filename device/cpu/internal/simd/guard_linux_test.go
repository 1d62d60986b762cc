package simd

import (
	"math/rand/v2"
	"os"
	"runtime/debug"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"
)

// fenced returns a source of memory that ends where an unreadable page starts. Each call takes the next of
// a few such places, in turn.
func fenced(t *testing.T) func(size int) []byte {
	t.Helper()
	const places, room = 64, 1 << 20
	all, err := unix.Mmap(-1, 0, places*room, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_ANON|unix.MAP_PRIVATE)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, unix.Munmap(all)) })
	fence := func(place int) int { return (place%places+1)*room - os.Getpagesize() }
	for place := range places {
		require.NoError(t, unix.Mprotect(all[fence(place):][:os.Getpagesize()], unix.PROT_NONE))
	}
	place := 0
	return func(size int) []byte {
		place++
		return all[fence(place)-size : fence(place) : fence(place)]
	}
}

// A stray read changes no result, but it ends the program if an array happens to end with its last page.
func TestAssemblyReadsNothingPastASlice(t *testing.T) {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	memory := fenced(t)
	for _, set := range assembly() {
		for name, run := range trials {
			for seed := range uint64(200) {
				r := &trial{Rand: rand.New(rand.NewPCG(seed, 0)), memory: memory}
				if !assert.NotPanics(t, func() { run(set, r) }, "%s, %s, seed %d", set.Name, name, seed) {
					break
				}
			}
		}
	}
}
