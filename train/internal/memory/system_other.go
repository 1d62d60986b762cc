//go:build !linux

package memory

import (
	"math"

	system "github.com/pbnjay/memory"
)

// Available is the machine's memory in bytes.
func Available() int64 {
	if total := system.TotalMemory(); total > 0 {
		return int64(total)
	}
	return math.MaxInt64
}
