package atomicfile_test

import (
	"errors"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/kiln/kiln/train/internal/atomicfile"
)

func TestAFileIsReplacedWholeOrNotAtAll(t *testing.T) {
	path, contents, failure := filepath.Join(t.TempDir(), "file"), make([]byte, 3<<20+5), errors.New("failure")
	_, _ = rand.NewChaCha8([32]byte{}).Read(contents)
	save := func(data []byte, outcome error) error {
		return atomicfile.Save(path, func(w io.Writer) error {
			_, headErr := w.Write(data[:7])
			_, restErr := w.Write(data[7:])
			return errors.Join(headErr, restErr, outcome)
		})
	}
	for _, want := range [][]byte{contents, contents[1:300_000], contents[2:9]} {
		require.NoError(t, save(want, nil))
		require.ErrorIs(t, save(contents[3:], failure), failure)
		got, err := os.ReadFile(path)
		require.NoError(t, err)
		require.Equal(t, want, got)
		left, err := os.ReadDir(filepath.Dir(path))
		require.NoError(t, err)
		require.Len(t, left, 1)
	}
}

func TestErrorsNameOnlyTheFileThatWasAskedFor(t *testing.T) {
	folder, nothing := t.TempDir(), func(io.Writer) error { return nil }
	require.ErrorContains(t, atomicfile.Save(folder, nothing), "it is a folder")
	err := atomicfile.Save(filepath.Join(folder, "missing", "file"), nothing)
	require.ErrorIs(t, err, os.ErrNotExist)
	require.NotContains(t, err.Error(), ".file")
}
