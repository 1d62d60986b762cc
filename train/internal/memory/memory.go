// Package memory tells how much the process may still allocate, so that a job that is too large
// is refused with both sizes and not killed halfway.
package memory

import (
	"fmt"
	"runtime/debug"
)

// Check returns an error that gives both sizes if need bytes are more than is available. A few
// megabytes take less time to fill than to ask about, and always pass.
func Check(what string, need int64) error {
	if need < 1<<25 || need <= Available() {
		return nil
	}
	debug.FreeOSMemory()
	if have := Available(); need > have {
		return fmt.Errorf("%s needs %s of memory, but %s is available", what, Format(need), Format(have))
	}
	return nil
}

// Format writes a number of bytes in decimal units, such as "47.0 MB".
func Format(bytes int64) string {
	if bytes < 1000 {
		return fmt.Sprintf("%d bytes", bytes)
	}
	size, units := float64(bytes)/1000, "kMGTPE"
	for size >= 1000 {
		size, units = size/1000, units[1:]
	}
	return fmt.Sprintf("%.1f %cB", size, units[0])
}
