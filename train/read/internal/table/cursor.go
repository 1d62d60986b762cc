package table

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/encoding"
	"github.com/parquet-go/parquet-go/format"
	"github.com/x448/float16"
)

// A cursor reads one Parquet column, holding a page at a time. A page is a run of slots. Each has a
// definition level, which tells a gap from a value, and in a list a repetition level, which is 0
// where a row starts.
type cursor struct {
	column *parquet.Column
	pages  parquet.Pages
	page   parquet.Page

	definitions, repetitions []byte
	slot, slots              int
	value                    int     // values taken from the page
	indexes                  []int32 // into the dictionary, if the page uses one
	decoded                  decoder

	// What is left of a column that was packed is in one of these, and it has no pages.
	bytes  []byte
	floats []float32
}

// longID is where whole numbers start to be kept as text too, so that an id loses no digit.
const longID = 1e15

// A decoder gives stored values as numbers or else as text.
type decoder struct {
	number func(i int) float64
	text   func(i int) string
}

func annotation(column *parquet.Column) any {
	if logical := column.Type().LogicalType(); logical != nil {
		return logical.Value
	}
	if column.Type().Kind() == parquet.FixedLenByteArray && column.Type().Length() == 2 {
		return &format.Float16Type{} // the library drops this annotation
	}
	return nil
}

func kindOf(column *parquet.Column) Kind {
	stored, repeated := column.Type().Kind(), column.MaxRepetitionLevel() > 0
	switch annotation(column).(type) {
	case *format.StringType, *format.EnumType, *format.UUIDType:
		if repeated {
			return Other
		}
	case *format.IntType, *format.DecimalType, *format.Float16Type:
	case nil:
		if stored == parquet.ByteArray && !repeated && slices.Contains([]string{"image", "img", "jpg", "png"}, column.Name()) {
			return Image
		}
		if stored == parquet.Int96 || stored == parquet.ByteArray || stored == parquet.FixedLenByteArray {
			return Other
		}
	default:
		return Other
	}
	if repeated {
		return List
	}
	return Cells
}

func newDecoder(column *parquet.Column, values encoding.Values) decoder {
	raw := func(i int) []byte {
		if values.Kind() == encoding.FixedLenByteArray {
			all, size := values.FixedLenByteArray()
			return all[i*size:][:size]
		}
		all, offsets := values.ByteArray()
		return all[offsets[i]:offsets[i+1]]
	}
	scale, unsigned := 1.0, false
	switch logical := annotation(column).(type) {
	case *format.UUIDType:
		return decoder{text: func(i int) string {
			id := raw(i)
			return fmt.Sprintf("%x-%x-%x-%x-%x", id[:4], id[4:6], id[6:8], id[8:10], id[10:])
		}}
	case *format.Float16Type:
		return decoder{number: func(i int) float64 { return float64(float16.Frombits(binary.LittleEndian.Uint16(raw(i))).Float32()) }}
	case *format.IntType:
		unsigned = !logical.IsSigned
	case *format.DecimalType:
		scale = math.Pow10(int(logical.Scale))
		if values.Kind() == encoding.ByteArray || values.Kind() == encoding.FixedLenByteArray {
			return decoder{number: func(i int) float64 { // big-endian, in two's complement
				whole := float64(int8(raw(i)[0]))
				for _, b := range raw(i)[1:] {
					whole = whole*256 + float64(b)
				}
				return whole / scale
			}}
		}
	}
	switch kind := values.Kind(); {
	case kind == encoding.Boolean:
		bit := func(i int) byte { return values.Boolean()[i/8] >> (i % 8) & 1 }
		if column.MaxRepetitionLevel() > 0 {
			return decoder{number: func(i int) float64 { return float64(bit(i)) }}
		}
		return decoder{text: func(i int) string { return strconv.FormatBool(bit(i) == 1) }}
	case kind == encoding.Int32 && unsigned:
		return numbers(values.Uint32(), scale)
	case kind == encoding.Int32:
		return numbers(values.Int32(), scale)
	case kind == encoding.Int64 && unsigned:
		return numbers(values.Uint64(), scale)
	case kind == encoding.Int64:
		return numbers(values.Int64(), scale)
	case kind == encoding.Float:
		return numbers(values.Float(), scale)
	case kind == encoding.Double:
		return numbers(values.Double(), scale)
	}
	return decoder{text: func(i int) string { return string(raw(i)) }}
}

func numbers[T int32 | uint32 | int64 | uint64 | float32 | float64](values []T, scale float64) decoder {
	if scale != 1 {
		return decoder{number: func(i int) float64 { return float64(values[i]) / scale }}
	}
	return decoder{func(i int) float64 { return float64(values[i]) }, func(i int) string { return fmt.Sprint(values[i]) }}
}

func newCursor(group parquet.RowGroup, column *parquet.Column) *cursor {
	return &cursor{column: column, pages: group.ColumnChunks()[column.Index()].Pages()}
}

func (c *cursor) close() {
	if c.pages != nil {
		parquet.Release(c.page)
		c.pages.Close()
	}
	*c = cursor{column: c.column}
}

// turn moves on to a page with a slot left, or gives io.EOF.
func (c *cursor) turn() error {
	for c.slot == c.slots {
		page, err := c.pages.ReadPage()
		if err != nil {
			return err
		}
		parquet.Release(c.page)
		c.page, c.slot, c.slots, c.value, c.indexes = page, 0, int(page.NumValues()), 0, nil
		c.definitions, c.repetitions = page.DefinitionLevels(), page.RepetitionLevels()
		if page.NumNulls() == 0 {
			c.definitions = nil
		}
		values := page.Data()
		if dictionary := page.Dictionary(); dictionary != nil {
			c.indexes, values = values.Int32(), dictionary.Page().Data()
		}
		c.decoded = newDecoder(c.column, values)
	}
	return nil
}

// take consumes a slot and gives its value's place for the decoder, or −1 for a gap.
func (c *cursor) take() int {
	if c.slot++; c.definitions != nil && int(c.definitions[c.slot-1]) < c.column.MaxDefinitionLevel() {
		return -1
	}
	if c.value++; c.indexes != nil {
		return int(c.indexes[c.value-1])
	}
	return c.value - 1
}

// list reads a row of a list column into dst, as far as that reaches, and gives the row's length.
func (c *cursor) list(dst []float64) (length int, err error) {
	for ; ; length++ {
		if c.slot == c.slots {
			if err := c.turn(); errors.Is(err, io.EOF) && length > 0 {
				return length, nil
			} else if err != nil {
				return 0, err
			}
		}
		if length > 0 && c.repetitions[c.slot] == 0 {
			return length, nil
		}
		switch i := c.take(); {
		case length >= len(dst):
		case i < 0:
			dst[length] = math.NaN()
		default:
			dst[length] = c.decoded.number(i)
		}
	}
}

// read fills one field of a batch.
func (c *cursor) read(b *Batch, field int) error {
	f := &b.table.Fields[field]
	switch {
	case c.bytes != nil:
		c.bytes = spread(b, f.Offset, c.bytes)
		return nil
	case c.floats != nil:
		c.floats = spread(b, f.Offset, c.floats)
		return nil
	}
	for row, at := 0, f.Offset; row < b.Len; row, at = row+1, at+b.Stride {
		if f.Kind == List {
			length, err := c.list(b.Numbers[at:][:f.Width])
			if err != nil {
				return err
			}
			if length != f.Width { // a fault only if the column is used
				b.Numbers[at] = math.NaN()
				b.setText(row, field, fmt.Sprintf("the list is missing or has %d numbers, where the first has %d", length, f.Width))
			}
			continue
		}
		if b.Numbers[at] = math.NaN(); f.Kind == Other {
			continue
		}
		if c.slot == c.slots {
			if err := c.turn(); err != nil {
				return err
			}
		}
		switch i := c.take(); {
		case i < 0:
		case f.Kind == Image:
			b.setText(row, field, c.decoded.text(i))
		case c.decoded.number == nil:
			b.Numbers[at] = b.number(row, field, strings.ToValidUTF8(c.decoded.text(i), "\ufffd"))
		default:
			v := c.decoded.number(i)
			if b.Numbers[at] = v; math.Abs(v) >= longID && c.decoded.text != nil {
				b.setText(row, field, c.decoded.text(i))
			}
		}
	}
	return nil
}
