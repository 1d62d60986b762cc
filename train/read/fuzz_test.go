package read

import (
	"archive/zip"
	"os"
	"path/filepath"
	"testing"

	"github.com/parquet-go/parquet-go"
	"github.com/stretchr/testify/require"

	"github.com/kiln/kiln/device/cpu/vector"
	"github.com/kiln/kiln/train/data"
)

// fuzz checks that whatever is accepted is a sound data set, which its own encoding can read again.
func fuzz(f *testing.F, labels string, seeds ...string) {
	f.Helper()
	for _, seed := range seeds {
		f.Add([]byte(seed))
	}
	folder := f.TempDir()
	options, path := Options{MemoryLimit: 1 << 24}, filepath.Join(folder, "rows")
	if labels != "" {
		options.Labels = filepath.Join(folder, "labels")
		require.NoError(f, os.WriteFile(options.Labels, []byte(labels), 0o600))
	}
	photos := Options{Encoding: &data.Encoding{Shape: []int{8, 8, 1}, Pixels: true, FitDigits: true}}
	f.Fuzz(func(t *testing.T, content []byte) {
		require.NoError(t, os.WriteFile(path, content, 0o600))
		if got, err := classify(t, photos, path); err == nil {
			require.Len(t, got.Rows, 64*len(got.Names))
		}
		splits, err := Splits(t.Context(), path, options)
		if err != nil {
			return
		}
		require.NoError(t, splits.Train.Validate())
		require.True(t, vector.Finite(splits.Train.Features))
		require.NotEmpty(t, Describe(splits))
		if got, err := classify(t, modelOf(splits), path); err == nil {
			require.Len(t, got.Rows, splits.Train.Encoding.Width()*len(got.Names))
		}
	})
}

func FuzzCSV(f *testing.F) {
	fuzz(f, "", people, "Title\n\na;b;c\n1,5;\"x\ny\";0\r\n2;\"q\" r;1\n3;z;1", "1\t2\ta\n3\t\tb\n4\t5\ta\n", "\xff\xfea\x00,\x00b\x00")
}

func FuzzNPY(f *testing.F) {
	fuzz(f, "a\nb\na\n", threeRows, npy(">i2F", big(make([]int16, 24)), 3, 2, 2, 2), npy("<U1", little([]rune("abc")), 3))
}

func FuzzNPZ(f *testing.F) {
	fuzz(f, "", npz(zip.Store, files{"x": threeRows, "y": threeLabels}), npz(zip.Deflate, files{"a": npy("<f2F", "abcdefghijkl", 3, 2), "b": npy("|S1", "aba", 3)}))
}

func FuzzIDX(f *testing.F) {
	fuzz(f, idxFile("\x00\x01", 2), idxFile("abcdefgh", 2, 2, 2), gzipped(idxFile("abcd", 2, 2)))
}

func FuzzParquet(f *testing.F) {
	fuzz(f, "", parquetFile(passengers), parquetFile([]embedded{{[]float32{1, 2}, []int32{1}, true}, {[]float32{3, 4}, []int32{2}, false}}),
		columnsFile([]string{"a", "label"}, [][]any{{1.5, 0}, {nil, 1}, {2.5, 1}}, true, parquet.DataPageVersion(1)))
}

func FuzzImage(f *testing.F) {
	stroke := grey(3, 0, 255, 0, 0, 255, 0, 0, 255, 0, 0, 0, 0)
	fuzz(f, "", pngFile(stroke), jpegFile(stroke, 6))
}
