package table

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math/bits"
	"slices"
	"sync"

	"github.com/andybalholm/brotli"
	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/snappy"
	"github.com/klauspost/compress/zstd"
	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"
	"github.com/pierrec/lz4/v4"

	"github.com/kiln/kiln/train/internal/memory"
)

// The Parquet library allocates whatever the counts in a file ask for, so one damaged byte could
// exhaust the memory. This file checks those counts before the library sees them.

var errCount = errors.New("a count or a length in it is impossible")

// bounded reads Thrift, in which no list or string can be longer than the bytes that hold it.
type bounded struct {
	thriftReader
	limit int64
}

type thriftReader = thrift.Reader

func decodeThrift(from io.Reader, limit int64, into any) error {
	return thrift.NewDecoder(bounded{new(thrift.CompactProtocol).NewReader(from), limit}).Decode(into)
}

func (b bounded) ReadList() (thrift.List, error) {
	list, err := b.thriftReader.ReadList()
	if int64(list.Size) > b.limit {
		return list, errCount
	}
	return list, err
}

func (b bounded) ReadBytes() ([]byte, error) {
	n, err := b.ReadLength()
	if err != nil || int64(n) > b.limit {
		return nil, errCount
	}
	content := make([]byte, n)
	_, err = io.ReadFull(b.Reader(), content)
	return content, err
}

func (b bounded) ReadString() (string, error) {
	content, err := b.ReadBytes()
	return string(content), err
}

func verifyFooter(file io.ReaderAt, size int64) error {
	var end [8]byte
	if _, err := file.ReadAt(end[:], size-8); err != nil || string(end[4:]) != "PAR1" {
		return errors.New("it does not end as a Parquet file does")
	}
	length := min(int64(binary.LittleEndian.Uint32(end[:])), size-8)
	var footer format.FileMetaData
	if err := decodeThrift(bufio.NewReader(io.NewSectionReader(file, size-8-length, length)), length, &footer); err != nil {
		return err
	}
	for _, element := range footer.Schema {
		if int(element.NumChildren.V) > len(footer.Schema) || element.TypeLength.V > 1<<20 {
			return errCount
		}
	}
	return nil
}

var pageBuffers = sync.Pool{New: func() any { return new([2][]byte) }}

func verifyPages(file *parquet.File, group int, column *parquet.Column) error {
	chunk := &file.Metadata().RowGroups[group].Columns[column.Index()].MetaData
	start, size := chunk.DataPageOffset, min(chunk.TotalCompressedSize, file.Size())
	if chunk.DictionaryPageOffset != 0 {
		start = chunk.DictionaryPageOffset
	}
	stream := bufio.NewReader(io.NewSectionReader(file, start, size))
	buffers := pageBuffers.Get().(*[2][]byte)
	defer pageBuffers.Put(buffers)
	for _, err := stream.Peek(1); err == nil; _, err = stream.Peek(1) {
		var header format.PageHeader
		if err := decodeThrift(stream, size, &header); err != nil {
			return err
		}
		v1, v2 := header.DataPageHeader.V, header.DataPageHeaderV2.V
		stored, plain, values := int(header.CompressedPageSize), int(header.UncompressedPageSize), int(max(v1.NumValues, v2.NumValues))
		if int64(stored) > size || int64(plain) > chunk.TotalUncompressedSize || int64(values) > chunk.NumValues || int(header.DictionaryPageHeader.V.NumValues) > 8*plain {
			return errCount
		}
		if need := int64(plain) + 16*int64(values); need > 1<<26 {
			if err := memory.Check("a page", need); err != nil {
				return err
			}
		}
		buffers[0], buffers[1] = slices.Grow(buffers[0][:0], stored), slices.Grow(buffers[1][:0], plain)
		body := buffers[0][:stored]
		if _, err := io.ReadFull(stream, body); err != nil {
			return err
		}

		// Version 2 keeps the levels before what is compressed, and version 1 inside, each after its length.
		levels := [2][]byte{body[:v2.RepetitionLevelsByteLength], body[v2.RepetitionLevelsByteLength:][:v2.DefinitionLevelsByteLength]}
		body = body[len(levels[0])+len(levels[1]):]
		if chunk.Codec != format.Uncompressed && (v2.IsCompressed.V || !v2.IsCompressed.Valid) {
			if body, err = expand(buffers[1][:plain-len(levels[0])-len(levels[1])], body, chunk.Codec); err != nil {
				return err
			}
		}
		for i, most := range []int{column.MaxRepetitionLevel(), column.MaxDefinitionLevel()} {
			if header.Type == format.DataPage && most > 0 {
				length := binary.LittleEndian.Uint32(body)
				levels[i], body = body[4:][:length], body[4:][length:]
			}
			if !runsFit(levels[i], bits.Len(uint(most)), values) {
				return errCount
			}
		}
		if !valuesFit(body, max(v1.Encoding, v2.Encoding), values) {
			return errCount
		}
	}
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

// valuesFit checks the encodings that state how many values they hold.
func valuesFit(body []byte, encoding format.Encoding, values int) bool {
	switch {
	case len(body) == 0:
	case encoding == format.RLEDictionary || encoding == format.PlainDictionary: //nolint:staticcheck // older files use it
		return runsFit(body[1:], int(body[0]), values)
	case encoding == format.RLE:
		return runsFit(body[4:], 1, values)
	case encoding == format.DeltaBinaryPacked || encoding == format.DeltaLengthByteArray || encoding == format.DeltaByteArray:
		header, count := bytes.NewReader(body), uint64(0)
		for range 3 { // the block size, the miniblocks, and then the values
			count, _ = binary.ReadUvarint(header)
		}
		return count <= uint64(values)
	}
	return true
}

// runsFit reports whether Parquet's mix of repeated and bit-packed runs holds about as many values as it should.
func runsFit(runs []byte, width, values int) bool {
	const padding = 1024 // a writer may round its last run up
	for left := uint64(values + padding); len(runs) > 0; {
		header, n := binary.Uvarint(runs)
		count, size := header>>1, uint64(width+7)/8
		if header&1 == 1 {
			count, size = min(count, 1<<32)*8, min(count, 1<<32)*uint64(width)
		}
		if n <= 0 || count > left {
			return false
		}
		runs, left = runs[min(uint64(n)+size, uint64(len(runs))):], left-count
	}
	return true
}
