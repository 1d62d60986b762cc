package table

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"math/bits"
	"sync"

	"github.com/andybalholm/brotli"
	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/snappy"
	"github.com/klauspost/compress/zstd"
	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/encoding"
	"github.com/parquet-go/parquet-go/format"
	"github.com/pierrec/lz4/v4"

	"github.com/kiln/kiln/train/internal/memory"
)

var errEnd = errors.New("it ends before its last row")

// A chunk is the stored pages of one column in one row group. The library's own reader of pages allocates
// whatever their counts ask for, so this one checks each count, and leaves only the values to the library.
type chunk struct {
	column     *parquet.Column
	meta       *format.ColumnMetaData
	file       io.ReaderAt
	at, end    int64
	dictionary *page
}

func newChunk(file footer, group int, column *parquet.Column) *chunk {
	meta := &file.Metadata().RowGroups[group].Columns[column.Index()].MetaData
	start := cmp.Or(meta.DictionaryPageOffset, meta.DataPageOffset)
	return &chunk{column: column, meta: meta, file: file.content, at: start, end: start + min(meta.TotalCompressedSize, file.Size())}
}

// A stored page is one that has been read and expanded. Its memory serves one column after another.
type stored struct {
	format.PageHeader
	count                          int // of slots, or of a dictionary's values
	encoding                       format.Encoding
	repetitions, definitions, body []byte // each with slack

	stream                         *bufio.Reader
	packed, plain, levels, decoded []byte
	offsets                        []uint32
}

var storedPages = sync.Pool{New: func() any { return &stored{stream: bufio.NewReaderSize(nil, 512)} }}

// next decodes the next page of slots into p, or gives errEnd. It may panic on damage.
func (c *chunk) next(p *page) error {
	s := storedPages.Get().(*stored)
	defer storedPages.Put(s)
	if err := c.read(s); err != nil {
		return err
	}
	if s.Type == format.DictionaryPage {
		c.dictionary, s.encoding = &page{rough: p.rough}, format.Plain
		if err := cmp.Or(s.decode(c.dictionary, c.column, s.count), c.read(s)); err != nil {
			return err
		}
	}
	if s.Type != format.DataPage && s.Type != format.DataPageV2 {
		return fmt.Errorf("it has a page of type %v where values should be", s.Type)
	}

	if most := c.column.MaxRepetitionLevel(); most > 0 {
		p.starts = unpack(p.starts, s.count, s.repetitions, bits.Len(uint(most)), everyLevel[:])
	}
	present, full := s.count, byte(c.column.MaxDefinitionLevel())
	if full > 0 && !allAre(full, s.count, s.definitions) {
		s.levels = unpack(s.levels, s.count, s.definitions, bits.Len8(full), everyLevel[:])
		present = bytes.Count(s.levels, []byte{full})
	}
	switch {
	case present == 0:
		p.empty()
	case s.encoding == format.RLEDictionary || s.encoding == format.PlainDictionary: //nolint:staticcheck // older files use it
		p.lookUp(c.dictionary, present, s.body[1:], int(s.body[0]))
	case s.encoding == format.RLE: // of booleans, after their length
		var both page
		both.decode(c.column, encoding.BooleanValues([]byte{0b10}), 2)
		p.lookUp(&both, present, s.body[4:], 1)
	default:
		if err := s.decode(p, c.column, present); err != nil {
			return err
		}
	}
	if present < s.count {
		p.addGaps(s.levels, full)
	}
	if p.len() != s.count {
		return errCount
	}
	return nil
}

func (c *chunk) read(s *stored) error {
	if c.at >= c.end {
		return errEnd
	}
	rest := io.NewSectionReader(c.file, c.at, c.end-c.at)
	s.stream.Reset(rest)
	s.PageHeader = format.PageHeader{}
	if err := decodeThrift(s.stream, rest.Size(), &s.PageHeader); err != nil {
		return fmt.Errorf("a page has no valid header: %w", err)
	}
	v1, v2, dictionary := s.DataPageHeader.V, s.DataPageHeaderV2.V, s.DictionaryPageHeader.V
	packed, plain, slots := int(s.CompressedPageSize), int(s.UncompressedPageSize), int(max(v1.NumValues, v2.NumValues))
	s.count, s.encoding = max(slots, int(dictionary.NumValues)), max(v1.Encoding, v2.Encoding)
	if int64(packed) > rest.Size() || int64(plain) > c.meta.TotalUncompressedSize || int64(slots) > c.meta.NumValues || int(dictionary.NumValues) > 8*plain {
		return errCount
	}
	if need := int64(plain) + 32*int64(s.count); need > 1<<26 {
		if err := memory.Check("a page", need); err != nil {
			return err
		}
	}
	s.packed = resized(s.packed, packed+slack)[:packed]
	if _, err := io.ReadFull(s.stream, s.packed); err != nil {
		return errCount
	}
	taken, _ := rest.Seek(0, io.SeekCurrent) // which can't fail
	if c.at += taken - int64(s.stream.Buffered()); s.CRC != 0 && uint32(s.CRC) != crc32.ChecksumIEEE(s.packed) {
		return errors.New("a page's checksum is wrong")
	}

	// Version 2 keeps the levels before what is compressed, and version 1 inside, each after its length.
	s.body = s.packed
	s.repetitions, s.definitions = s.take(int(v2.RepetitionLevelsByteLength)), s.take(int(v2.DefinitionLevelsByteLength))
	if c.meta.Codec != format.Uncompressed && len(s.body) > 0 && (v2.IsCompressed.V || !v2.IsCompressed.Valid) {
		s.plain = resized(s.plain, plain+slack)
		expanded, err := expand(s.plain[:plain-(packed-len(s.body))], s.body, c.meta.Codec)
		if err != nil {
			return fmt.Errorf("a page can't be expanded: %w", err)
		}
		s.body = s.plain[:copy(s.plain, expanded)] // nothing moves, unless the codec took other memory
	}
	if s.Type == format.DataPage && c.column.MaxRepetitionLevel() > 0 {
		s.repetitions = s.take(int(binary.LittleEndian.Uint32(s.take(4))))
	}
	if s.Type == format.DataPage && c.column.MaxDefinitionLevel() > 0 {
		s.definitions = s.take(int(binary.LittleEndian.Uint32(s.take(4))))
	}
	return nil
}

// take cuts some bytes from the start of the body.
func (s *stored) take(n int) (start []byte) {
	start, s.body = s.body[:n], s.body[n:]
	return start
}

// decode has the library read the n values of the body.
func (s *stored) decode(p *page, column *parquet.Column, n int) (err error) {
	lists := map[format.Encoding]int{format.DeltaBinaryPacked: 1, format.DeltaLengthByteArray: 1, format.DeltaByteArray: 2}
	if !deltasFit(s.body, lists[s.encoding], s.count) {
		return errCount
	}
	kind := column.Type()
	values := kind.NewValues(s.body, nil)
	if s.encoding != format.Plain || kind.Kind() == parquet.ByteArray {
		if values, err = kind.Decode(kind.NewValues(s.decoded[:0], s.offsets[:0]), s.body, parquet.LookupEncoding(s.encoding)); err != nil {
			return fmt.Errorf("a page can't be decoded: %w", err)
		}
		s.decoded, s.offsets = values.Data()
	}
	p.decode(column, values, n)
	return nil
}

var unzstd = sync.OnceValues(func() (*zstd.Decoder, error) { return zstd.NewReader(nil, zstd.WithDecodeAllCapLimit(true)) })

// expand decompresses src, and fails if it does not fit in dst.
func expand(dst, src []byte, codec format.CompressionCodec) (_ []byte, err error) {
	var stream io.Reader
	switch codec {
	case format.Snappy:
		if n, err := snappy.DecodedLen(src); err != nil || n > len(dst) {
			return nil, errCount
		}
		return snappy.Decode(dst, src)
	case format.Lz4Raw:
		n, err := lz4.UncompressBlock(src, dst)
		return dst[:n], err
	case format.Zstd:
		decoder, err := unzstd()
		if err != nil {
			return nil, err
		}
		return decoder.DecodeAll(src, dst[:0:len(dst)])
	case format.Gzip:
		stream, err = gzip.NewReader(bytes.NewReader(src))
	case format.Brotli:
		stream = brotli.NewReader(bytes.NewReader(src))
	default:
		err = fmt.Errorf("%v compression can't be read", codec)
	}
	if err == nil {
		if _, err = io.ReadFull(stream, dst); err == nil {
			if n, _ := stream.Read(make([]byte, 1)); n > 0 {
				err = errCount
			}
		}
	}
	return dst, err
}
