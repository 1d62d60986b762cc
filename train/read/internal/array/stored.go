package array

import (
	"errors"
	"hash/crc32"
	"io"

	"golang.org/x/sync/errgroup"
)

// stored reads bytes that are not compressed. A large read is shared among cores, since copying and
// touching new memory are all that it costs.
type stored struct {
	file     *io.SectionReader
	checksum *uint32 // that the bytes should have, if it is known
	at       int64
	sum      uint32
}

func (s *stored) Read(p []byte) (int, error) {
	if s.at == s.file.Size() {
		if s.checksum != nil && *s.checksum != s.sum {
			return 0, errors.New("its checksum is wrong")
		}
		return 0, io.EOF
	}
	const piece = 2 << 20
	p = p[:min(int64(len(p)), s.file.Size()-s.at)]
	var group errgroup.Group
	for from := 0; from < len(p); from += piece {
		group.Go(func() error {
			part := p[from:min(from+piece, len(p))]
			_, err := io.ReadFull(io.NewSectionReader(s.file, s.at+int64(from), int64(len(part))), part)
			return err
		})
	}
	if err := group.Wait(); errors.Is(err, io.EOF) {
		return 0, io.ErrUnexpectedEOF
	} else if err != nil {
		return 0, err
	}
	if s.at += int64(len(p)); s.checksum != nil {
		s.sum = crc32.Update(s.sum, crc32.IEEETable, p)
	}
	return len(p), nil
}
