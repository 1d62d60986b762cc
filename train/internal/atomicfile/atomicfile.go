// Package atomicfile replaces a file whole or not at all.
package atomicfile

import (
	"fmt"
	"io"
)

// Save puts what write writes at path. Until it is all on disk, it lies beside path under another name.
func Save(path string, write func(io.Writer) error) error {
	if err := replace(path, write); err != nil {
		return fmt.Errorf("saving %s: %w", path, err)
	}
	return nil
}
