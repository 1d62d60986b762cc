package atomicfile

import (
	"bytes"
	"io"

	"github.com/natefinch/atomic"
)

func replace(path string, write func(io.Writer) error) error {
	var contents bytes.Buffer
	if err := write(&contents); err != nil {
		return err
	}
	return atomic.WriteFile(path, &contents)
}
