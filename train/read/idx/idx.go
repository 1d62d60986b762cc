// Package idx parses the array format of MNIST and its relatives: a short header, then the values
// in row-major order and big-endian, the whole optionally gzipped.
package idx

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"

	"github.com/klauspost/compress/gzip"
)

// Reader is an open IDX file. Reading it gives the bytes of its values.
type Reader struct {
	io.Reader
	Shape []int
	// Type is the values' type as NumPy spells it: "|u1" for bytes, ">f4" for float32.
	Type string
	// Gzipped is set when the file is compressed.
	Gzipped bool
}

var types = map[byte]string{0x08: "|u1", 0x09: "|i1", 0x0b: ">i2", 0x0c: ">i4", 0x0d: ">f4", 0x0e: ">f8"}

// NewReader reads the header. It tells a gzipped file by its content.
func NewReader(r io.Reader) (*Reader, error) {
	buffered := bufio.NewReaderSize(r, 1<<16)
	file := &Reader{Reader: buffered}
	if mark, _ := buffered.Peek(2); bytes.Equal(mark, []byte{0x1f, 0x8b}) {
		unzipped, err := gzip.NewReader(buffered)
		if err != nil {
			return nil, fmt.Errorf("damaged gzip header: %w", err)
		}
		file.Reader, file.Gzipped = unzipped, true
	}

	var magic [4]byte
	if _, err := io.ReadFull(file, magic[:]); err != nil {
		return nil, fmt.Errorf("reading the IDX header: %w", err)
	}
	file.Type = types[magic[2]]
	if magic[0] != 0 || magic[1] != 0 || file.Type == "" || magic[3] == 0 {
		return nil, errors.New("not an IDX file")
	}
	sizes := make([]uint32, magic[3])
	if err := binary.Read(file, binary.BigEndian, sizes); err != nil {
		return nil, fmt.Errorf("reading the IDX header: %w", err)
	}
	for _, n := range sizes {
		file.Shape = append(file.Shape, int(n))
	}
	return file, nil
}
