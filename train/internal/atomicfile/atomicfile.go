//go:build !windows

// Package atomicfile replaces a file whole or not at all.
package atomicfile

import (
	"path/filepath"

	"github.com/google/renameio/v2"
)

// Write puts data at path. Until it is all on disk, it lies beside path under a name that starts with
// a dot and path's own.
func Write(path string, data []byte) error {
	return renameio.WriteFile(path, data, 0o666, renameio.WithTempDir(filepath.Dir(path)))
}
