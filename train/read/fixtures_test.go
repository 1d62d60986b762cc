package read

import (
	"archive/zip"
	"bytes"
	"compress/gzip"
	"encoding/binary"
	"fmt"
	"image"
	"image/jpeg"
	"image/png"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/parquet-go/parquet-go"
	"github.com/stretchr/testify/require"

	"github.com/kiln/kiln/train/data"
)

// This file writes the formats, for the other tests to read.

// files maps paths to contents.
type files map[string]string

// write makes the files in a new folder, and goes there.
func (f files) write(tb testing.TB) {
	tb.Helper()
	tb.Chdir(tb.TempDir())
	for path, content := range f {
		require.NoError(tb, os.MkdirAll(filepath.Dir(path), 0o700))
		require.NoError(tb, os.WriteFile(path, []byte(content), 0o600))
	}
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func little(values any) string { return string(must(binary.Append(nil, binary.LittleEndian, values))) }
func big(values any) string    { return string(must(binary.Append(nil, binary.BigEndian, values))) }

// npy is in Fortran's order if dtype ends in "F".
func npy(dtype, values string, shape ...int) string {
	dtype, fortran := strings.CutSuffix(dtype, "F")
	header := fmt.Sprintf("{'descr': '%s', 'fortran_order': %s, 'shape': (%s,), }\n",
		dtype, map[bool]string{true: "True", false: "False"}[fortran], strings.ReplaceAll(strings.Trim(fmt.Sprint(shape), "[]"), " ", ", "))
	return "\x93NUMPY\x01\x00" + little(uint16(len(header))) + header + values
}

func npz(method uint16, arrays files) string {
	var out bytes.Buffer
	archive := zip.NewWriter(&out)
	for _, key := range slices.Sorted(maps.Keys(arrays)) {
		must(must(archive.CreateHeader(&zip.FileHeader{Name: key + ".npy", Method: method})).Write([]byte(arrays[key])))
	}
	must(0, archive.Close())
	return out.String()
}

func idxFile(values string, shape ...uint32) string {
	return string([]byte{0, 0, 8, byte(len(shape))}) + big(shape) + values
}

func gzipped(content string) string {
	var out bytes.Buffer
	w := gzip.NewWriter(&out)
	must(w.Write([]byte(content)))
	must(0, w.Close())
	return out.String()
}

func parquetFile[Row any](rows []Row, options ...parquet.WriterOption) string {
	var out bytes.Buffer
	must(0, parquet.Write(&out, rows, options...))
	return out.String()
}

func pngFile(img image.Image) string {
	var out bytes.Buffer
	must(0, (&png.Encoder{CompressionLevel: png.BestSpeed}).Encode(&out, img))
	return out.String()
}

// jpegFile stores img as it is, with an EXIF orientation.
func jpegFile(img image.Image, orientation uint16) string {
	var out bytes.Buffer
	must(0, jpeg.Encode(&out, img, &jpeg.Options{Quality: 85}))
	exif := "Exif\x00\x00MM" + big([]uint16{42, 0, 8, 1, 0x112, 3, 0, 1, orientation, 0, 0, 0})
	return "\xff\xd8\xff\xe1" + big(uint16(len(exif)+2)) + exif + out.String()[2:]
}

func grey(width int, pixels ...byte) *image.Gray {
	return &image.Gray{Pix: pixels, Stride: width, Rect: image.Rect(0, 0, width, len(pixels)/width)}
}

func flat(width, height int, value byte) *image.Gray {
	return grey(width, bytes.Repeat([]byte{value}, width*height)...)
}

// load reads a path with no validation rows unless options asks for some, and gives the notes too.
func load(tb testing.TB, path string, options Options) (splits data.Splits, notes string) {
	tb.Helper()
	if options.Validation == "" {
		options.Validation = "0"
	}
	options.Note = func(text string) { notes += text + "\n" }
	splits, err := Splits(tb.Context(), path, options)
	require.NoError(tb, err, path)
	require.NoError(tb, splits.Train.Validate())
	return splits, notes
}

func failure(tb testing.TB, path string, options Options) error {
	tb.Helper()
	_, err := Splits(tb.Context(), path, options)
	require.Error(tb, err, path)
	return err
}

// raw undoes standardising.
func raw(d *data.Dataset) []float64 {
	var values []float64
	for i, v := range d.Features {
		e := d.Encoding
		values = append(values, float64(v)*e.Deviation[i%e.Width()]+e.Mean[i%e.Width()])
	}
	return values
}

func modelOf(splits data.Splits) Options {
	return Options{Encoding: &splits.Train.Encoding, Classes: splits.Train.Classes}
}

func classify(tb testing.TB, options Options, paths ...string) (all Batch, err error) {
	tb.Helper()
	for batch, err := range Inputs(tb.Context(), paths, options) {
		if err != nil {
			return all, err
		}
		all.Names, all.Rows = append(all.Names, batch.Names...), append(all.Rows, batch.Rows...)
	}
	return all, nil
}
