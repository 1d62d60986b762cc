package table

import (
	"encoding/binary"
	"encoding/json"
	"fmt"
	"math"
	"slices"

	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/format"

	"github.com/kiln/kiln/train/data"
)

// A leaf is a stored column, and the field that it is read as.
type leaf struct {
	Field
	column *parquet.Column
}

// leaves flattens structures into fields with dotted names.
func leaves(column *parquet.Column, prefix string) (found []leaf) {
	for _, child := range column.Columns() {
		name, inner := prefix+child.Name(), child
		for !inner.Leaf() && len(inner.Columns()) == 1 {
			inner = inner.Columns()[0]
		}
		switch content := child.Column("bytes"); {
		case content != nil && content.Leaf() && child.Column("path") != nil: // Hugging Face's image
			found = append(found, leaf{Field{Name: name, Kind: Image, Width: 1}, content})
		case inner.Leaf():
			found = append(found, leaf{Field{Name: name, Kind: kindOf(inner), Width: 1}, inner})
		default:
			found = append(found, leaves(child, name+".")...)
		}
	}
	return found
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
	case *format.StringType, *format.EnumType, *format.UUIDType, *format.NullType: // the last has only gaps, in this shard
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

// describe finds the fields in the first shard that has rows.
func (t *Table) describe(file footer) error {
	var hugging struct {
		Info struct {
			Features map[string]struct{ Names []string }
		}
	}
	if text, ok := file.Lookup("huggingface"); ok {
		_ = json.Unmarshal([]byte(text), &hugging) // features of other shapes are of no interest
	}
	first := slices.IndexFunc(file.RowGroups(), func(g parquet.RowGroup) bool { return g.NumRows() > 0 })
	seen := map[string]int{}
	for _, l := range leaves(file.Root(), "") {
		switch l.Kind {
		case List:
			start := make([]float64, 256)
			length, err := newCursor(file, first, l.column, false).list(start)
			if err != nil {
				return fmt.Errorf("column %q is damaged: %w", l.Name, err)
			}
			if l.Width = max(length, 1); length > data.MaxWidth {
				return fmt.Errorf("column %q has lists of %d numbers, and the limit is %d", l.Name, length, data.MaxWidth)
			}
			if !toBytes(make([]byte, len(start)), start) {
				l.Told = NotBytes
			}
		case Cells:
			l.Told = told(file, l.column)
		}
		l.Classes = hugging.Info.Features[l.Name].Names
		t.add(l.Field, seen)
	}
	return nil
}

// columns gives the stored column of each field in a shard.
func (t *Table) columns(file footer) (columns []*parquet.Column, err error) {
	stored, byName := leaves(file.Root(), ""), map[string]leaf{}
	seen := map[string]int{}
	for _, l := range stored {
		byName[distinct(l.Name, seen)] = l
	}
	for _, field := range t.Fields {
		l := byName[field.Name]
		if l.column == nil || len(stored) != len(t.Fields) || (l.Kind == List) != (field.Kind == List) {
			return nil, fmt.Errorf("its %d columns are not those of the first shard, which has %d, such as %q", len(stored), len(t.Fields), field.Name)
		}
		columns = append(columns, l.column)
	}
	return columns, nil
}

// told is what the statistics of all a shard's row groups agree on.
func told(file footer, column *parquet.Column) Told {
	logical, stored := annotation(column), column.Type().Kind()
	number := func(raw []byte) float64 {
		switch _, whole := logical.(*format.IntType); {
		case logical != nil && !whole:
		case stored == parquet.Float && len(raw) == 4:
			return float64(math.Float32frombits(binary.LittleEndian.Uint32(raw)))
		case stored == parquet.Double && len(raw) == 8:
			return math.Float64frombits(binary.LittleEndian.Uint64(raw))
		case (stored == parquet.Int32 || stored == parquet.Int64) && len(raw) >= 4 && slices.Max(raw[1:]) == 0:
			return float64(raw[0])
		}
		return math.NaN()
	}
	floats, gaps := stored == parquet.Float || stored == parquet.Double, false
	for i := range file.Metadata().RowGroups {
		known := &file.Metadata().RowGroups[i].Columns[column.Index()].MetaData.Statistics
		low, high := number(known.MinValue), number(known.MaxValue)
		if !(low >= -Detailed && high <= Detailed) || floats && low == math.Trunc(low) && high == math.Trunc(high) {
			return Nothing
		}
		gaps = gaps || known.NullCount != 0
	}
	switch {
	case floats && gaps:
		return FractionsAndGaps
	case floats:
		return Fractions
	case gaps:
		return Nothing
	}
	return Bytes
}
