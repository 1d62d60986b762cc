package read

import (
	"fmt"
	"image"
	"strings"

	"github.com/kiln/kiln/train/data"
	"github.com/kiln/kiln/train/internal/layout"
	"github.com/kiln/kiln/train/internal/memory"
	"github.com/kiln/kiln/train/read/internal/photo"
	"github.com/kiln/kiln/train/read/internal/table"
)

// survey profiles every column over the rows that have a label, and samples the sizes of images.
func (s *tables) survey(roles []data.Role, label int) (profiles []profile, sizes []image.Point, err error) {
	profiles = make([]profile, len(s.Fields))
	fields, width, picture := open(roles), 0, s.pictureField(roles)
	for place, i := range fields {
		if profiles[i].limit = fewNumbers; place < 3 || place >= len(fields)-3 {
			profiles[i].limit = maxGuessedClasses
		}
		width += s.Fields[i].Width
	}
	// The least that the rows can take, so that a table too large is refused before the end.
	pixels, available := layout.Square(width) != nil || layout.Square(width-1) != nil, memory.Available()
	check := func(rows int64) error {
		if size := heldSize(rows, width-1, pixels); size > available {
			return fmt.Errorf("the data set %s needs at least %s of memory, but %s is available", s, memory.Format(size), memory.Format(available))
		}
		return nil
	}
	if err := check(s.Rows); err != nil {
		return nil, nil, err
	}

	// What the file tells of a column spares reading it. An image's pixels are no guess at the label,
	// and more than 256 bytes can't count up.
	unused, trusted := make([]bool, len(s.Fields)), false
	for i, field := range s.Fields {
		switch p := &profiles[i]; {
		case i == label:
		case field.Told == table.FractionsAndGaps:
			p.gaps = 1 // or more, which changes nothing
			fallthrough
		case field.Told == table.Fractions:
			p.fractions, p.nonBytes = true, true
			fallthrough
		case field.Told == table.Bytes && pixels && s.Rows > 256 && p.limit == fewNumbers:
			unused[i], p.numbers, p.unordered = true, int(s.Rows), true
			trusted = true
		default:
			p.nonBytes = field.Told == table.NotBytes
			unused[i], trusted = p.nonBytes || roles[i] == data.Ignored, trusted || p.nonBytes
		}
	}

	var rows []int
	var seen, labelled int64
	for b, err := range inOrder(s.ctx, s.Batches(unused), (*table.Batch).Parse) {
		if err != nil {
			return nil, nil, err
		}
		rows = rows[:0]
		for row := range b.Len {
			if label < 0 || s.hasLabel(b, row, label) {
				rows = append(rows, row)
			}
			if picture >= 0 && len(sizes) < sizeSample {
				if size, err := photo.Size(strings.NewReader(b.Word(row, picture))); err == nil {
					sizes = append(sizes, size)
				}
			}
		}
		for i := range s.Fields {
			if i != label && !unused[i] {
				profiles[i].add(b, i, &s.Fields[i], rows)
			}
		}
		s.progress("scanning "+s.Name, b.Done, b.Total)
		seen, labelled = seen+int64(b.Len), labelled+int64(len(rows))
		b.Release()
		if err := check(seen); err != nil {
			return nil, nil, err
		}
	}
	if s.Rows = seen; label >= 0 && labelled == 0 {
		return nil, nil, fmt.Errorf("%s has no labelled rows: column %q is empty", s, s.Fields[label].Name)
	}
	if labelled < seen && trusted { // what the file told may be true only of rows that are left out
		s.distrust()
		return s.survey(roles, label)
	}
	return profiles, sizes, nil
}

// distrust forgets what the file tells of its cells.
func (s *tables) distrust() {
	for i := range s.Fields {
		s.Fields[i].Told = table.Nothing
	}
}
