package atomicfile

import (
	"io"
	"os"
	"slices"

	"golang.org/x/sys/unix"
)

// eagerly writes a new file so that the disk works on each part while the next is copied, and the sync
// finds little left. Its calls on the system are only hints: a real failure shows in the write or the sync.
func eagerly(file *os.File) io.Writer { return &eager{file: file} }

type eager struct {
	file *os.File
	size int64
}

func (e *eager) Write(data []byte) (written int, err error) {
	const part = 1 << 20
	fd := int(e.file.Fd())
	if len(data) > part/4 {
		_ = unix.Fallocate(fd, unix.FALLOC_FL_KEEP_SIZE, e.size, int64(len(data)))
	}
	for piece := range slices.Chunk(data, part) {
		n, err := e.file.Write(piece)
		if written += n; err != nil {
			return written, err
		}
		if n == part {
			_ = unix.SyncFileRange(fd, e.size, part, unix.SYNC_FILE_RANGE_WRITE)
		}
		e.size += int64(n)
	}
	return written, nil
}

// freeLater holds on to a file that is about to be replaced, so that the caller need not wait while its
// blocks are freed. That starts when it calls the result.
func freeLater(path string) func() {
	fd, err := unix.Open(path, unix.O_PATH|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0)
	if err != nil {
		return func() {}
	}
	return func() { go unix.Close(fd) }
}
