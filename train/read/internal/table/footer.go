package table

import (
	"bufio"
	"encoding/binary"
	"errors"
	"fmt"
	"io"

	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"
)

// The Parquet library allocates whatever the counts in a file ask for, so one damaged byte could
// exhaust the memory. This file checks those of the footer before the library sees them.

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

// A footer is what a Parquet file says of itself.
type footer struct {
	*parquet.File
	content io.ReaderAt
}

func readFooter(file io.ReaderAt, size int64) (opened *parquet.File, err error) {
	if err = verifyFooter(file, size); err == nil {
		opened, err = parquet.OpenFile(file, size, parquet.SkipPageIndex(true), parquet.SkipBloomFilters(true))
	}
	if err != nil {
		return nil, fmt.Errorf("it is cut off or damaged: %w", err)
	}
	return opened, nil
}

func verifyFooter(file io.ReaderAt, size int64) error {
	var end [8]byte
	if _, err := file.ReadAt(end[:], size-8); err != nil || string(end[4:]) != "PAR1" {
		return errors.New("it does not end as a Parquet file does")
	}
	length := min(int64(binary.LittleEndian.Uint32(end[:])), size-8)
	var meta format.FileMetaData
	if err := decodeThrift(bufio.NewReader(io.NewSectionReader(file, size-8-length, length)), length, &meta); err != nil {
		return err
	}
	for _, element := range meta.Schema {
		if int(element.NumChildren.V) > len(meta.Schema) || element.TypeLength.V > 1<<20 {
			return errCount
		}
	}
	return nil
}
