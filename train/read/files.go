package read

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/kiln/kiln/train/read/idx"
	"github.com/kiln/kiln/train/read/internal/photo"
)

type format int

const (
	textFormat format = iota
	zipFormat
	npyFormat
	idxFormat
	parquetFormat
	imageFormat
	workbookFormat
)

// sniff goes by a file's first bytes. If they are of no known format it goes by the name, so that a
// damaged file is reported by the reader that it was meant for.
func sniff(name string, file *io.SectionReader) format {
	start := make([]byte, 8)
	_, _ = file.ReadAt(start, 0) // a short file matches nothing
	for mark, f := range map[string]format{"PK\x03\x04": zipFormat, "\x93NUMPY": npyFormat, "PAR1\x15": parquetFormat, "\xd0\xcf\x11\xe0": workbookFormat} {
		if bytes.HasPrefix(start, []byte(mark)) {
			return f
		}
	}
	if _, err := idx.NewReader(io.NewSectionReader(file, 0, file.Size())); err == nil || idxName.MatchString(filepath.Base(name)) {
		return idxFormat
	}
	if _, err := photo.Size(io.NewSectionReader(file, 0, file.Size())); err == nil || imageName(name) {
		return imageFormat
	}
	return map[string]format{".npz": zipFormat, ".npy": npyFormat, ".parquet": parquetFormat}[strings.ToLower(filepath.Ext(name))]
}

// open gives a file that can be read many times: a pipe is copied to a temporary one. name is for
// messages.
func (r *reader) open(path string) (name, onDisk string, content *io.SectionReader, err error) {
	name, stream := "standard input", io.Reader(nil)
	if path == "-" {
		stream = r.stdin()
	} else {
		file, err := os.Open(path)
		if errors.Is(err, os.ErrNotExist) {
			return "", "", nil, fmt.Errorf("%s: %w", path, os.ErrNotExist)
		} else if err != nil {
			return "", "", nil, err
		}
		r.later(func() { file.Close() })
		info, err := file.Stat()
		switch {
		case err != nil:
			return "", "", nil, err
		case info.Mode().IsRegular():
			return path, path, io.NewSectionReader(file, 0, info.Size()), nil
		case info.Mode()&(os.ModeNamedPipe|os.ModeSocket) == 0:
			return "", "", nil, fmt.Errorf("%s is neither a file nor a pipe", path)
		}
		name, stream = path, r.interruptible(file)
	}
	if content, err = r.spool(stream); err != nil {
		return "", "", nil, fmt.Errorf("%s: %w", name, err)
	}
	copied, _, _ := content.Outer()
	return name, copied.(*os.File).Name(), content, nil
}

func (r *reader) spool(stream io.Reader) (*io.SectionReader, error) {
	file, err := os.CreateTemp("", "kiln-*")
	if err != nil {
		return nil, err
	}
	r.later(func() { file.Close(); os.Remove(file.Name()) })
	size, err := io.Copy(file, stream)
	return io.NewSectionReader(file, 0, size), err
}

func (r *reader) stdin() io.Reader { return r.interruptible(cmp.Or[io.Reader](r.Stdin, os.Stdin)) }

// interruptible lets the context end a read that would block.
func (r *reader) interruptible(stream io.Reader) io.Reader {
	out, in := io.Pipe()
	go func() {
		_, err := io.Copy(in, stream)
		in.CloseWithError(err)
	}()
	stop := context.AfterFunc(r.ctx, func() { in.CloseWithError(context.Cause(r.ctx)) })
	r.later(func() { stop(); out.Close() })
	return out
}

// later adds to what close does.
func (r *reader) later(cleanup func()) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	r.cleanup = append(r.cleanup, cleanup)
}

func (r *reader) close() {
	for _, cleanup := range slices.Backward(r.cleanup) {
		cleanup()
	}
	r.cleanup = nil
}
