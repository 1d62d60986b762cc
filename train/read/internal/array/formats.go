package array

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"strings"
	"sync"

	"codeberg.org/sbinet/npyio/npy"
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
	open := func() (io.Reader, error) { return &stored{file: file}, nil }
	return readNPY(name, file.Size(), open, func() (io.ReaderAt, error) { return file, nil })
}

// NPZ reads the headers of the arrays in a .npz archive. Those that can't be used are reported in
// unusable. spool copies a stream to a temporary file, which a compressed array in Fortran's order needs.
func NPZ(name string, file *io.SectionReader, spool func(io.Reader) (*io.SectionReader, error)) (arrays []*Array, unusable, err error) {
	archive, err := zip.NewReader(file, file.Size())
	if err != nil {
		return nil, nil, fmt.Errorf("%s is cut off or damaged: %w", name, err)
	}
	for _, entry := range archive.File {
		key, ok := strings.CutSuffix(entry.Name, ".npy")
		if !ok {
			continue
		}
		size := min(entry.CompressedSize64, uint64(file.Size()))
		if entry.Method != zip.Store {
			size = min(entry.UncompressedSize64, size*deflateRatio)
		}
		offset, err := entry.DataOffset()
		if err != nil {
			return nil, nil, fmt.Errorf("%s is damaged: %w", name, err)
		}
		plain := io.NewSectionReader(file, offset, int64(size))
		open := func() (io.Reader, error) {
			if entry.Method == zip.Store {
				return &stored{file: plain, checksum: &entry.CRC32}, nil
			}
			return entry.Open()
		}
		a, err := readNPY(name+"["+key+"]", int64(size), open, func() (io.ReaderAt, error) {
			stream, err := open()
			if err != nil {
				return nil, err
			}
			if entry.Method != zip.Store {
				return spool(stream)
			}
			_, err = io.Copy(io.Discard, stream) // for the checksum
			return plain, err
		})
		if err != nil {
			unusable = errors.Join(unusable, err)
			continue
		}
		a.Key, arrays = key, append(arrays, a)
	}
	return arrays, unusable, nil
}

func readNPY(name string, size int64, open func() (io.Reader, error), random func() (io.ReaderAt, error)) (*Array, error) {
	stream, err := open()
	if err != nil {
		return nil, fmt.Errorf("%s is damaged: %w", name, err)
	}
	header, length, err := readHeader(stream)
	if err != nil {
		return nil, fmt.Errorf("%s has no valid NumPy header: %w", name, err)
	}
	a := &Array{Name: name, open: func() (io.Reader, error) {
		stream, err := open()
		if err == nil {
			_, err = io.CopyN(io.Discard, stream, length)
		}
		return stream, err
	}}
	if err := a.describe(strings.Trim(header.Descr.Type, `'"`), header.Descr.Shape, size-length); err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	if header.Descr.Fortran && a.Width() > 1 {
		a.random = sync.OnceValues(func() (io.ReaderAt, error) {
			file, err := random()
			return io.NewSectionReader(file, length, size-length), err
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
