package read

import (
	"archive/zip"
	"bytes"
	"context"
	"fmt"
	"io"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/parquet-go/parquet-go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kiln/kiln/mnist"
	"github.com/kiln/kiln/train/data"
)

var digits = sync.OnceValue(func() data.Splits { return must(mnist.Load()) })

// kaggleCSV has a header of the given names for the label and the pixels, or none.
func kaggleCSV(d *data.Dataset, label, pixel string) string {
	var text []byte
	for i := 0; i < 784 && pixel != ""; i++ {
		text = fmt.Appendf(text, ",%s%d", pixel, i)
	}
	text = append([]byte(label), text...)
	for row, class := range d.Labels {
		text = strconv.AppendInt(append(text, '\n'), int64(class), 10)
		for _, v := range d.Slice(row, row+1).Pixels {
			text = strconv.AppendInt(append(text, ','), int64(v), 10)
		}
	}
	return string(text)
}

func wideParquet(d *data.Dataset) string {
	group := parquet.Group{"label": parquet.Int(64)}
	for i := range 784 {
		group[fmt.Sprintf("pixel%03d", i)] = parquet.Encoded(parquet.Int(64), &parquet.RLEDictionary)
	}
	var out bytes.Buffer
	w := parquet.NewWriter(&out, parquet.NewSchema("digits", group))
	for row, class := range d.Labels {
		values := parquet.Row{parquet.Int64Value(int64(class))}
		for i, v := range d.Slice(row, row+1).Pixels {
			values = append(values, parquet.Int64Value(int64(v)).Level(0, 0, i+1))
		}
		must(w.WriteRows([]parquet.Row{values}))
	}
	must(0, w.Close())
	return out.String()
}

func TestMNISTIsTheSameInEveryFormat(t *testing.T) {
	const n = 600
	d := digits().Test.Slice(0, n)
	labels, floats, unit := make([]byte, n), make([]float64, n*784), make([]float32, n*784)
	for i, v := range d.Pixels {
		labels[i/784], floats[i], unit[i] = byte(d.Labels[i/784]), float64(v), float32(v)/255
	}
	archive := func(x string) string {
		return npz(zip.Store, files{"x_train": x, "y_train": npy("|u1", string(labels), n)})
	}
	files{
		"idx/train-images-idx3-ubyte": idxFile(string(d.Pixels), n, 28, 28),
		"idx/train-labels-idx1-ubyte": idxFile(string(labels), n),
		"npz":                         archive(npy("|u1", string(d.Pixels), n, 28, 28)),
		"flat npz":                    archive(npy("<f8", little(floats), n, 784)),
		"scaled npz":                  archive(npy("<f4", little(unit), n, 1, 28, 28)),
		"csv":                         kaggleCSV(d, "label", "pixel"),
		"bare csv":                    kaggleCSV(d, "", ""),
		"parquet":                     wideParquet(d),
	}.write(t)
	want, err := data.Prepare(must(data.FromPixels(d.Pixels, d.Labels, 28, 28, 1)), nil, data.Holdout{})
	require.NoError(t, err)

	paths := []string{"idx", "npz", "flat npz", "csv", "bare csv", "parquet"}
	for _, path := range paths {
		got, err := Splits(t.Context(), path, Options{})
		require.NoError(t, err, path)
		assert.Equal(t, want.Train.Fingerprint(), got.Train.Fingerprint(), path)
		assert.Equal(t, want.Validation.Fingerprint(), got.Validation.Fingerprint(), path)
		assert.True(t, got.Train.Encoding.FitDigits, path)

		for _, other := range append(paths, "scaled npz") {
			rows, err := Labelled(t.Context(), other, modelOf(got))
			require.NoError(t, err, "%s on %s", path, other)
			assert.Equal(t, d.Fingerprint(), rows.Fingerprint(), "%s on %s", path, other)
		}
	}
	scaled, _ := load(t, "scaled npz", Options{})
	assert.True(t, scaled.Train.Encoding.FitDigits)
}

func TestANamedSet(t *testing.T) {
	files{"mine.csv": kaggleCSV(digits().Test.Slice(0, 30), "label", "p")}.write(t)
	got, err := Splits(t.Context(), "mnist", Options{Named: mnist.Files})
	require.NoError(t, err)
	assert.Equal(t, digits(), got)

	got, _ = load(t, "mnist", Options{Named: mnist.Files, Validation: "10%", Test: "mine.csv"})
	assert.Equal(t, []int{54000, 6000, 30}, []int{got.Train.Len(), got.Validation.Len(), got.Test.Len()})
	got, _ = load(t, "mine.csv", Options{Named: mnist.Files, Validation: "mine.csv", Test: "mnist"})
	assert.Equal(t, []int{30, 30, 10000}, []int{got.Train.Len(), got.Validation.Len(), got.Test.Len()})
}

// endless is a table that never ends.
type endless struct{ at int }

func (e *endless) Read(p []byte) (int, error) {
	const row = "38,1071.5,Dover\n"
	for i := range p {
		p[i], e.at = row[e.at], (e.at+1)%len(row)
	}
	return len(p), nil
}

func TestStandardInputIsStreamed(t *testing.T) {
	files{"t": people}.write(t)
	splits, _ := load(t, "-", Options{Stdin: strings.NewReader(people)})
	options, rows := modelOf(splits), 0
	options.Stdin = &endless{}
	for batch, err := range Inputs(t.Context(), []string{"-"}, options) {
		require.NoError(t, err)
		require.Equal(t, strconv.Itoa(rows+1), batch.Names[0])
		if rows += len(batch.Names); rows > 100_000 {
			break
		}
	}
	assert.Greater(t, rows, 100_000)
}

func TestTheContextEndsAReadThatBlocks(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	silent, writer := io.Pipe()
	defer writer.Close()
	go func() { must(io.WriteString(writer, "a,label\n")); cancel() }()
	_, err := Splits(ctx, "-", Options{Stdin: silent})
	assert.ErrorIs(t, err, context.Canceled)
}

func TestProgressReachesTheEnd(t *testing.T) {
	files{"t": people}.write(t)
	finished := map[string]bool{}
	load(t, "t", Options{Progress: func(what string, done, total int64) { finished[what] = done == total }})
	assert.Equal(t, map[string]bool{"scanning t": true, "reading t": true}, finished)
}

func TestALineWithoutEndIsRefused(t *testing.T) {
	files{"t": strings.Repeat(gzipped(strings.Repeat("1", 1<<20)), 4000)}.write(t)
	assert.ErrorContains(t, failure(t, "t", Options{}), "t, line 1: it is longer than the limit")
}
