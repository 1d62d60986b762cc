//go:build !linux && !windows

package atomicfile

import (
	"io"
	"os"
)

func eagerly(file *os.File) io.Writer { return file }

func freeLater(string) func() { return func() {} }
