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
	classOf            map[string]int32 // each word of the label so far
}

// markUnused marks the fields that the binding has no use for.
func (b *binding) markUnused(unused []bool) {
	for i := range unused {
		unused[i] = i != b.picture && i != b.label && i != b.id
	}
	for _, in := range b.inputs {
		unused[in.field] = false
	}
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

// takes gives the width of a model's input, for a message.
func takes(e *data.Encoding) string {
	if e.Image() {
		return fmt.Sprintf("%d (%s)", e.Inputs(), e)
	}
	return fmt.Sprint(e.Inputs())
}

func isInput(c data.Column) bool { return c.Inputs() > 0 }

// bind matches a table to a job's encoding. It goes by names where both sides have them. Otherwise
// the table has either just the model's inputs in their order, or the columns that training saw.
func (s *tables) bind(j *job, first *table.Batch) (b binding, err error) {
	roles, label, _ := s.givenRoles(false)
	if label >= 0 {
		roles[label] = data.Label
	}
	b = binding{picture: -1, label: label, id: s.idField(roles), classOf: map[string]int32{}}
	e, fields, width := &j.encoding, open(roles), 0
	for _, i := range fields {
		width += s.Fields[i].Width
	}
	named := len(e.Columns) > 0 && !e.Headerless && !s.Headerless
	places, absent := s.places(e, named)
	placed := len(absent) == 0 && len(e.Columns) > 0

	// One field too many may be a label. It is looked for where the model's columns are no guide.
	spare := -1
	if width == e.Inputs()+1 && label < 0 && len(fields) > 1 && (!placed || !named && e.Image()) {
		spare = s.labelEnd(fields[0], fields[len(fields)-1], first, j.classes)
	}
	switch picture := s.pictureField(roles); {
	case picture >= 0 && (e.Image() || !named):
		b.picture, err = picture, e.TakesImages()
		s.bindRest(&b, e, places)
	case placed && named, placed && width != e.Inputs() && spare < 0:
		s.bindRest(&b, e, places)
		err = s.bindPlaces(&b, e, places)
	case named && !e.Image():
		err = fmt.Errorf("it lacks %d of the %d columns that the model takes: %s", len(absent), len(filter(e.Columns, isInput)), some(absent, 12))
	case spare >= 0:
		s.note("%s: column %q is taken for the label", s, s.Fields[spare].Name)
		b.label, fields = spare, filter(fields, func(i int) bool { return i != spare })
		fallthrough
	case width == e.Inputs():
		b.inputs = s.inputsInOrder(e, fields)
	default:
		err = fmt.Errorf("it has %d values in a row, but the model takes %s", width, takes(e))
	}
	if err == nil && b.picture < 0 && b.inputs == nil {
		err = fmt.Errorf("it has no column of images, and the model takes %s", e)
	}
	if err == nil && b.label < 0 && j.labelled() {
		err = unlabelledError{usage("it has no label column; name one with --label. The columns are %s", some(s.names(), 20))}
	}
	if err != nil {
		return b, fmt.Errorf("%s: %w", s, err)
	}
	return b, nil
}

// idField prefers a column called just "id", then one that has a name.
func (s *tables) idField(roles []data.Role) int {
	best, rank := -1, 0
	for i, field := range s.Fields {
		r := 2
		if strings.EqualFold(field.Name, "id") {
			r = 3
		} else if unnamed.MatchString(field.Name) {
			r = 1
		}
		if roles[i] == data.ID && r > rank {
			best, rank = i, r
		}
	}
	return best
}

// places gives the field for each of the encoding's columns, or −1, and names the inputs that have
// none. Without names, the fields are those columns, with or without the label.
func (s *tables) places(e *data.Encoding, named bool) (places []int, absent []string) {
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
		switch fewer := len(e.Columns) - len(s.Fields); {
		case named:
			if !found {
				place, found = byName[strings.ToLower(c.Name)]
			}
		case fewer == 0, fewer == 1 && i < label:
			place, found = i, true
		default:
			place, found = i-1, fewer == 1 && label >= 0 && i > label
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

// bindRest takes the label and the id that training had, unless the options or the names give others.
func (s *tables) bindRest(b *binding, e *data.Encoding, places []int) {
	for i, c := range e.Columns {
		switch place := places[i]; {
		case place < 0:
		case c.Role == data.Label && (s.Label == "" || b.label < 0):
			b.label = place
		case c.Role == data.ID && (b.id < 0 || unnamed.MatchString(s.Fields[b.id].Name) && !unnamed.MatchString(c.Name)):
			b.id = place
		}
	}
	if b.id == b.label {
		b.id = -1
	}
}

func (s *tables) bindPlaces(b *binding, e *data.Encoding, places []int) error {
	for i := range e.Columns {
		c := &e.Columns[i]
		if !isInput(*c) {
			continue
		}
		switch field := s.Fields[places[i]]; {
		case field.Kind == table.Image || field.Kind == table.Other:
			return fmt.Errorf("column %q holds neither numbers nor text", field.Name)
		case field.Width != c.Inputs():
			return fmt.Errorf("column %q has %d values in a row, but the model takes %d", field.Name, field.Width, c.Inputs())
		case c.Role != data.Category:
			c = nil
		}
		b.inputs = append(b.inputs, input{places[i], c})
	}
	return nil
}

func (s *tables) inputsInOrder(e *data.Encoding, fields []int) (inputs []input) {
	categories, at := map[int]*data.Column{}, 0
	for i := range e.Columns {
		if isCategory(e.Columns[i]) {
			categories[at] = &e.Columns[i]
		}
		at += e.Columns[i].Inputs()
	}
	at = 0
	for _, i := range fields {
		inputs, at = append(inputs, input{i, categories[at]}), at+s.Fields[i].Width
	}
	return inputs
}

// labelEnd gives the one of two fields that shows more of the classes in the first rows and little
// else, or −1.
func (s *tables) labelEnd(left, right int, first *table.Batch, classes []string) int {
	known := map[string]bool{}
	for _, class := range classes {
		known[class] = true
	}
	score := func(field int) int {
		seen, strangers := map[string]bool{}, 0
		for row := range first.Len {
			if name := first.Name(row, field); known[name] {
				seen[name] = true
			} else if name != "" {
				strangers++
			}
		}
		// A pixel that is always 0 is no label, though 0 may be a class.
		if 10*strangers > first.Len || s.Fields[field].Kind != table.Cells || len(seen) == 1 && seen["0"] {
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
