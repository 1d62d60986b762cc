package read

import (
	"fmt"
	"slices"
	"strings"

	"github.com/kiln/kiln/train/data"
	"github.com/kiln/kiln/train/read/internal/table"
)

// A binding says which of a table's fields serve an encoding. An absent field is −1.
type binding struct {
	inputs             []input
	picture, label, id int
}

// An input is a field that the model reads. category is nil for numbers.
type input struct {
	field    int
	category *data.Column
}

// headerHints are names that show a row to be a header.
func (r *reader) headerHints() []string {
	hints := slices.Concat(labelNames, r.Ignore, []string{"id", r.Label})
	if r.Encoding != nil && !r.Encoding.Headerless {
		for _, c := range r.Encoding.Columns {
			hints = append(hints, c.Name)
		}
	}
	return hints
}

// bind matches columns by name where both sides have names, and else by position.
func (s *tables) bind(j *job, first *table.Batch) (binding, error) {
	roles, label, _ := s.givenRoles(false)
	b, e := binding{picture: s.pictureField(roles), label: label, id: -1}, &j.encoding
	places, absent := s.places(e)
	for i, c := range e.Columns {
		if c.Role == data.Label && places[i] >= 0 && (s.Label == "" || label < 0) {
			b.label = places[i]
		}
		if c.Role == data.ID && places[i] >= 0 && !unnamed.MatchString(c.Name) {
			roles[places[i]] = data.ID
		}
	}
	if b.label >= 0 {
		roles[b.label] = data.Label
	}
	for i, role := range roles {
		if name := s.Fields[i].Name; role == data.ID && (b.id < 0 && !unnamed.MatchString(name) || strings.EqualFold(name, "id")) {
			b.id = i
		}
	}
	if b.id < 0 && roles[0] == data.ID {
		b.id = 0
	}

	var err error
	switch {
	case b.picture >= 0 && (e.Image() || len(e.Columns) == 0):
		err = e.TakesImages()
	case len(absent) == 0 && slices.ContainsFunc(e.Columns, isInput):
		b.picture = -1
		err = s.bindPlaces(&b, e, places)
	case len(e.Columns) > 0 && !e.Headerless && !s.Headerless && !e.Image():
		err = fmt.Errorf("it lacks %s of the %d that the model takes: %s", counted(len(absent), "column"), len(filter(e.Columns, isInput)), some(absent, 12))
	default:
		err = s.bindInOrder(&b, j, open(roles), first)
	}
	if err == nil && b.label < 0 && j.labelled() {
		err = usage("it has no label column; name one with --label. The columns are %s", some(s.names(), 20))
	}
	if err != nil {
		return b, fmt.Errorf("%s: %w", s, err)
	}
	return b, nil
}

func isInput(c data.Column) bool { return c.Inputs() > 0 }

// places gives the field for each of the encoding's columns, or −1, and names the inputs that have none.
func (s *tables) places(e *data.Encoding) (places []int, absent []string) {
	byName := map[string]int{}
	for i, field := range s.Fields {
		byName[strings.ToLower(field.Name)] = i
	}
	for i, field := range s.Fields {
		byName[field.Name] = i
	}
	label := slices.IndexFunc(e.Columns, func(c data.Column) bool { return c.Role == data.Label })
	for i, c := range e.Columns {
		place, found := byName[c.Name]
		switch spare := len(e.Columns) - len(s.Fields); {
		case !e.Headerless && !s.Headerless:
			if !found {
				place, found = byName[strings.ToLower(c.Name)]
			}
		case spare == 0, spare == 1 && i < label:
			place, found = i, true
		default:
			place, found = i-1, spare == 1 && label >= 0 && i > label
		}
		if !found {
			if place = -1; isInput(c) {
				absent = append(absent, c.Name)
			}
		}
		places = append(places, place)
	}
	return places, absent
}

func (s *tables) bindPlaces(b *binding, e *data.Encoding, places []int) error {
	for i := range e.Columns {
		c := &e.Columns[i]
		if !isInput(*c) {
			continue
		}
		if field := s.Fields[places[i]]; field.Width != c.Inputs() || field.Kind == table.Image || field.Kind == table.Other {
			return fmt.Errorf("column %q is not what the model takes there: %d values, where it has %d", field.Name, c.Inputs(), field.Width)
		}
		if c.Role != data.Category {
			c = nil
		}
		b.inputs = append(b.inputs, input{places[i], c})
	}
	return nil
}

// bindInOrder gives the model the fields that are left, as they come. One too many may be a label.
func (s *tables) bindInOrder(b *binding, j *job, fields []int, first *table.Batch) error {
	e, width := &j.encoding, 0
	for _, i := range fields {
		width += s.Fields[i].Width
	}
	if width == e.Inputs()+1 && b.label < 0 && len(fields) > 1 {
		if b.label = s.labelEnd(fields[0], fields[len(fields)-1], first, j.classes); b.label >= 0 {
			s.note("%s: column %q is taken for the label", s, s.Fields[b.label].Name)
			fields, width = filter(fields, func(i int) bool { return i != b.label }), width-1
		}
	}
	if width != e.Inputs() {
		return fmt.Errorf("it has %d values in a row, but the model takes %d", width, e.Inputs())
	}
	var categories []*data.Column
	for i := range e.Columns {
		if c := &e.Columns[i]; c.Role == data.Category {
			categories = append(categories, c)
		} else {
			categories = append(categories, make([]*data.Column, c.Inputs())...)
		}
	}
	at := 0
	for _, i := range fields {
		in := input{field: i}
		if at < len(categories) {
			in.category = categories[at]
		}
		b.inputs, at = append(b.inputs, in), at+s.Fields[i].Width
	}
	return nil
}

// labelEnd gives the one of two fields that shows more of the classes in the first rows and little
// else, or −1.
func (s *tables) labelEnd(left, right int, first *table.Batch, classes []string) int {
	score := func(field int) int {
		seen, strangers := map[string]bool{}, 0
		for row := range first.Len {
			if name := first.Name(row, field); slices.Contains(classes, name) {
				seen[name] = true
			} else if name != "" {
				strangers++
			}
		}
		if 10*strangers > first.Len || s.Fields[field].Kind != table.Cells {
			return 0
		}
		return len(seen)
	}
	switch l, r := score(left), score(right); {
	case l > r:
		return left
	case r > l:
		return right
	}
	return -1
}
