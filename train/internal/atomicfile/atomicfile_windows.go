package atomicfile

import (
	"bytes"

	"github.com/natefinch/atomic"
)

// Write puts data at path, whole or not at all.
func Write(path string, data []byte) error { return atomic.WriteFile(path, bytes.NewReader(data)) }
