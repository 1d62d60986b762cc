// Package atomicfile replaces a file whole or not at all.
package atomicfile

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
)

// Save puts what write writes at path. Until it is all on disk, it lies beside path under another name.
func Save(path string, write func(io.Writer) error) error {
	if info, err := os.Lstat(path); err == nil && info.IsDir() {
		return fmt.Errorf("saving %s: it is a folder, so name a file in it", path)
	}
	err := replace(path, write)
	if err == nil {
		return nil
	}
	// The other name would only confuse.
	if failure, ok := errors.AsType[*fs.PathError](err); ok {
		err = failure.Err
	}
	return fmt.Errorf("saving %s: %w", path, err)
}
