package table

import (
	"encoding/json"
	"fmt"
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
		if l.Kind == List {
			start := make([]float64, 256)
			length, err := newCursor(file, first, l.column, false).list(start)
			if err != nil {
				return fmt.Errorf("column %q is damaged: %w", l.Name, err)
			}
			if l.Width = max(length, 1); length > data.MaxWidth {
				return fmt.Errorf("column %q has lists of %d numbers, and the limit is %d", l.Name, length, data.MaxWidth)
			}
			l.NotBytes = slices.ContainsFunc(start, func(v float64) bool { return v != float64(byte(int(v))) })
		}
		l.AllBytes = l.Kind == Cells // until a row group says otherwise
		l.Classes = hugging.Info.Features[l.Name].Names
		t.add(l.Field, seen)
	}
	return nil
}

// columns gives the stored column of each field in a shard.
func (t *Table) columns(file footer) (columns []*parquet.Column, err error) {
	stored, byName := leaves(file.Root(), ""), map[string]leaf{}
	for _, l := range stored {
		byName[l.Name] = l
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

// onlyBytes reports whether the statistics of every row group show a column to be whole numbers from 0 to 255.
func onlyBytes(file footer, column *parquet.Column) bool {
	logical := annotation(column)
	_, whole := logical.(*format.IntType)
	if kind := column.Type().Kind(); kind != parquet.Int32 && kind != parquet.Int64 || logical != nil && !whole {
		return false
	}
	isByte := func(littleEndian []byte) bool { return len(littleEndian) >= 4 && slices.Max(littleEndian[1:]) == 0 }
	return !slices.ContainsFunc(file.Metadata().RowGroups, func(group format.RowGroup) bool {
		known := &group.Columns[column.Index()].MetaData.Statistics
		return known.NullCount != 0 || !isByte(known.MinValue) || !isByte(known.MaxValue)
	})
}
