package array

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"strings"
	"sync"

	"codeberg.org/sbinet/npyio/npy"
	"github.com/klauspost/compress/flate"
	"github.com/klauspost/compress/zip"

	"github.com/kiln/kiln/train/read/idx"
)

// IDX reads the header of an IDX file.
func IDX(name string, file *io.SectionReader) (*Array, error) {
	start := func() (*idx.Reader, error) { return idx.NewReader(io.NewSectionReader(file, 0, file.Size())) }
	header, err := start()
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	room := file.Size() - int64(4+4*len(header.Shape))
	if header.Gzipped {
		room = file.Size() * deflateRatio
	}
	a := &Array{Name: name, open: func() (io.Reader, error) { return start() }}
	if err := a.describe(header.Type, header.Shape, room); err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	return a, nil
}

// NPY reads the header of a .npy file.
func NPY(name string, file *io.SectionReader) (*Array, error) {
	return readNPY(name, content{file: file, size: file.Size()})
}

// Spool copies a stream to a temporary file, which a compressed array in Fortran's order needs.
type Spool func(io.Reader) (*io.SectionReader, error)

// NPZ reads the headers of the arrays in a .npz archive. Those that can't be used are reported in
// unusable.
func NPZ(name string, file *io.SectionReader, spool Spool) (arrays []*Array, unusable, err error) {
	archive, err := zip.NewReader(file, file.Size())
	if err != nil {
		return nil, nil, fmt.Errorf("%s is cut off or damaged: %w", name, err)
	}
	for _, entry := range archive.File {
		key, ok := strings.CutSuffix(entry.Name, ".npy")
		if !ok {
			continue
		}
		offset, err := entry.DataOffset()
		if err != nil {
			return nil, nil, fmt.Errorf("%s is damaged: %w", name, err)
		}
		stored := min(entry.CompressedSize64, uint64(file.Size()))
		c := content{file: io.NewSectionReader(file, offset, int64(stored)), size: int64(stored), crc: &entry.CRC32, spool: spool}
		if c.method = entry.Method; c.method == zip.Deflate {
			c.size = int64(min(entry.UncompressedSize64, stored*deflateRatio))
		}
		a, err := readNPY(name+"["+key+"]", c)
		if err != nil {
			unusable = errors.Join(unusable, err)
			continue
		}
		a.Key, arrays = key, append(arrays, a)
	}
	return arrays, unusable, nil
}

// content is the bytes of a .npy file, which may be inside an archive.
type content struct {
	file   *io.SectionReader
	method uint16 // of compression
	size   int64  // once unpacked
	crc    *uint32
	spool  Spool
}

func (c content) open() io.Reader {
	stream := io.NewSectionReader(c.file, 0, c.file.Size())
	if c.method == zip.Store {
		return stream
	}
	return io.LimitReader(flate.NewReader(bufio.NewReaderSize(stream, 1<<16)), c.size)
}

func readNPY(name string, c content) (*Array, error) {
	if c.method != zip.Store && c.method != zip.Deflate {
		return nil, fmt.Errorf("%s is compressed in a way that NumPy does not write", name)
	}
	header, length, err := readHeader(c.open())
	if err != nil {
		return nil, fmt.Errorf("%s has no valid NumPy header: %w", name, err)
	}
	a := &Array{Name: name, open: func() (io.Reader, error) {
		stream := c.open()
		_, err := io.CopyN(io.Discard, stream, length)
		return stream, err
	}}
	if err := a.describe(strings.Trim(header.Descr.Type, `'"`), header.Descr.Shape, c.size-length); err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	a.fortran, a.surplus = header.Descr.Fortran && a.Width() > 1, length+a.size() < c.size
	if c.crc != nil {
		sum := crc32.NewIEEE()
		if _, err := io.CopyN(sum, c.open(), length); err != nil {
			return nil, fmt.Errorf("%s is damaged: %w", name, err)
		}
		a.crc = new(*c.crc ^ followedBy(sum.Sum32(), a.size()))
	}
	if c.method == zip.Store || a.fortran {
		a.random = sync.OnceValues(func() (_ io.ReaderAt, err error) {
			file := c.file
			if c.method != zip.Store {
				file, err = c.spool(c.open())
			}
			return io.NewSectionReader(file, length, a.size()), err
		})
	}
	return a, nil
}

// readHeader guards npyio, which allocates whatever length a header claims and panics on damage.
func readHeader(stream io.Reader) (header npy.Header, length int64, err error) {
	start := make([]byte, 12)
	if _, err := io.ReadFull(stream, start); err != nil {
		return header, 0, err
	}
	if length = 10 + int64(binary.LittleEndian.Uint16(start[8:])); start[6] > 1 {
		length = 12 + int64(binary.LittleEndian.Uint32(start[8:]))
	}
	if length > 1<<17 {
		return header, 0, fmt.Errorf("it claims to be %d bytes long", length)
	}
	defer func() {
		if recover() != nil {
			err = errors.New("it is cut off or damaged")
		}
	}()
	reader, err := npy.NewReader(io.MultiReader(bytes.NewReader(start), stream))
	if err != nil {
		return header, 0, err
	}
	return reader.Header, length, nil
}
