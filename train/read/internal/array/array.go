// Package array reads the rows of NumPy and IDX arrays, a few at a time.
package array

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/kiln/kiln/device"
	"github.com/kiln/kiln/train/data"
	"github.com/kiln/kiln/train/internal/memory"
)

// Array is an array in a file. Its first dimension counts the rows.
type Array struct {
	Name  string // for messages
	Key   string // its name inside an archive
	Shape []int
	// Type is NumPy's, less the byte order: "u1", "f4", "U12".
	Type string
	// Transposed swaps the two dimensions of each row as it is read.
	Transposed bool

	itemSize int
	swapped  bool // the file's byte order is not the processor's
	fortran  bool
	surplus  bool    // the file is known to go on after the values
	crc      *uint32 // of the values, if the file has one
	// The values are read through random if that is set, as it must be for Fortran's order, and else through open.
	open   func() (io.Reader, error)
	random func() (io.ReaderAt, error)
}

// deflateRatio is the most that deflate can shrink anything.
const deflateRatio = 1032

var typePattern = regexp.MustCompile(`^[<>|=]?(b1|[iu][1248]|f[248]|[SU][1-9]\d{0,3})$`)

// describe checks what a header says against the most bytes that can follow it.
func (a *Array) describe(dtype string, shape []int, room int64) error {
	match := typePattern.FindStringSubmatch(dtype)
	switch {
	case dtype == "|O":
		return errors.New("it holds pickled Python objects: save it with .astype(str) or .astype(float)")
	case match == nil:
		return fmt.Errorf("it holds values of type %s, which are neither real numbers nor strings", dtype)
	}
	a.Type, a.Shape = match[1], shape
	a.itemSize, _ = strconv.Atoi(a.Type[1:])
	if a.Type[0] == 'U' {
		a.itemSize *= 4
	}
	bigProcessor := binary.NativeEndian.Uint16([]byte{0, 1}) == 1
	a.swapped = dtype[0] == '>' && !bigProcessor || dtype[0] == '<' && bigProcessor

	if len(shape) == 0 {
		a.Shape = []int{1}
	}
	if slices.Min(a.Shape) < 1 {
		return fmt.Errorf("it is empty: its shape is %v", shape)
	}
	width := 1.0
	for _, n := range a.Shape[1:] {
		width *= float64(n)
	}
	if size := float64(a.Shape[0]) * width * float64(a.itemSize); size > float64(room) {
		return fmt.Errorf("it is cut off: its shape %v takes %s, but the file has room for %s",
			shape, memory.Format(int64(min(size, 9e18))), memory.Format(room))
	}
	if width > data.MaxWidth {
		return fmt.Errorf("a row has %.0f values, and the limit is %d", width, data.MaxWidth)
	}
	return nil
}

// Len is the number of rows.
func (a *Array) Len() int { return a.Shape[0] }

// Width is the number of values in a row.
func (a *Array) Width() int {
	width := 1
	for _, n := range a.Shape[1:] {
		width *= n
	}
	return width
}

// RowSize is the number of bytes in a row.
func (a *Array) RowSize() int { return a.Width() * a.itemSize }

func (a *Array) size() int64 { return int64(a.Len()) * int64(a.RowSize()) }

// Strings reports whether the array holds text.
func (a *Array) Strings() bool { return a.Type[0] == 'S' || a.Type[0] == 'U' }

// Text decodes one value of an array of strings.
func (a *Array) Text(raw []byte) string {
	if a.Type[0] == 'S' {
		return strings.ToValidUTF8(string(bytes.TrimRight(raw, "\x00")), "\ufffd")
	}
	return strings.TrimRight(string(device.View[rune](raw)), "\x00")
}

// OneRow is the whole array as a single row.
func (a *Array) OneRow() *Array {
	whole := *a
	whole.Shape = append([]int{1}, a.Shape...)
	return &whole
}
