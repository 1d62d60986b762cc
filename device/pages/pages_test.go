package pages

import (
	"bytes"
	"runtime"
	"testing"
	"unsafe"

	"github.com/stretchr/testify/require"
)

func TestALargeSliceStartsOnAHugePage(t *testing.T) {
	for _, n := range []int{Huge / 4, Huge/4 + 1, Huge} {
		require.Zero(t, uintptr(unsafe.Pointer(&Make[float32](n)[0]))%Huge)
	}
}

func TestUsedMemoryComesBackAsZeros(t *testing.T) {
	for _, n := range []int{0, 100, 9<<20 + 3, 5 << 20, 6<<20 + 4095} {
		raw := Make[byte](n)
		require.Equal(t, n, bytes.Count(raw, []byte{0}))
		for i := range raw {
			raw[i] = 1
		}
		runtime.GC()
	}
	require.Len(t, Make[float32](1<<21+1), 1<<21+1)
}
