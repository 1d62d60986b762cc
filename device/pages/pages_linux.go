package pages

import (
	"os"

	"golang.org/x/sys/unix"
)

// renew hands whole pages back, so that they return as zeros when they are next touched.
func renew(raw []byte) {
	whole := raw[:len(raw)-len(raw)%os.Getpagesize()]
	_ = unix.Madvise(whole, unix.MADV_HUGEPAGE) // only a hint
	if unix.Madvise(whole, unix.MADV_DONTNEED) == nil {
		raw = raw[len(whole):]
	}
	clear(raw)
}
