package read

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/kiln/kiln/train/data"
	"github.com/kiln/kiln/train/internal/layout"
	"github.com/kiln/kiln/train/read/internal/table"
)

var (
	unnamed = regexp.MustCompile(`^(|Unnamed: \d+|__index_level_\d+__)$`)
	idName  = regexp.MustCompile(`^(?i:id)$|[_ .-](?i:id)$|Id$|[a-z]ID$`)
)

var labelNames = []string{"label", "target"}

// encoding gives each column its role, from a first pass over the table.
func (s *tables) encoding() (choice, error) {
	roles, label, err := s.givenRoles(true)
	if err != nil {
		return choice{}, err
	}
	profiles, sizes, err := s.survey(roles, label)
	if err == nil && label < 0 {
		if label, err = s.guessLabel(roles, profiles); err == nil && profiles[label].gaps > 0 {
			profiles, sizes, err = s.survey(roles, label) // now without the rows that have no label
		}
	}
	if err != nil {
		return choice{}, err
	}
	roles[label] = data.Label

	e := data.Encoding{Headerless: s.Headerless}
	picture, allBytes := s.pictureField(roles), true
	for i, field := range s.Fields {
		c, p := data.Column{Name: field.Name, Role: roles[i]}, &profiles[i]
		switch {
		case i == picture:
			c.Role = data.Picture
		case c.Role == "" && picture >= 0:
			c.Role = data.Ignored
		case c.Role == data.ID && field.Kind == table.Cells && p.filled() == 0:
			c.Role = data.Empty
		case c.Role == "":
			if err := p.decide(&c, field); err != nil {
				return choice{}, err
			}
		}
		for j := range c.Width() {
			if e.Mean = append(e.Mean, 0); c.Role == data.Number && j == 0 {
				e.Mean[len(e.Mean)-1] = origin(p.first)
			}
			allBytes = allBytes && !p.nonBytes && p.gaps == 0
		}
		e.Columns = append(e.Columns, c)
	}

	width := len(e.Mean)
	switch square := layout.Square(width); {
	case picture >= 0:
		return s.imageEncoding(sizes, e)
	case width == 0:
		return choice{}, fmt.Errorf("%s has no column to learn from: %s", s, strings.Join(describeColumns(e.Columns), "; "))
	case square != nil && allBytes:
		e.Shape, e.Pixels, e.Mean = square, true, nil
	default:
		e.Shape, e.Deviation = []int{width}, slices.Repeat([]float64{1}, width)
	}
	if err := e.Validate(); err != nil {
		return choice{}, fmt.Errorf("%s: %w", s, err)
	}
	if !slices.ContainsFunc(s.Fields, func(f table.Field) bool { return f.Told.Gapless() }) {
		return choice{Encoding: e}, nil
	}
	return choice{Encoding: e, otherwise: func() (choice, error) { // statistics do not count NaN, and may be wrong
		s.distrust()
		return s.encoding()
	}}, nil
}

// decide gives a role to a column that has none by its name.
func (p *profile) decide(c *data.Column, field table.Field) error {
	switch {
	case field.Kind == table.List:
		c.Role, c.Length = data.List, field.Width
	case p.filled() == 0:
		c.Role = data.Empty
	case p.countsUp():
		c.Role = data.ID
	case p.words == 0:
		c.Role, c.Marked = data.Number, p.gaps > 0
	case p.hasStrays():
		return p.stray
	case !p.categorical():
		c.Role = data.Text
	default:
		if c.Role, c.Categories = data.Category, p.values(); p.gaps > 0 {
			c.Categories = append(c.Categories, "")
		}
		slices.Sort(c.Categories)
		c.Categories = slices.Compact(c.Categories)
	}
	return nil
}

// givenRoles are those that the options and the columns' names settle; the others are "". label is
// −1 if it is not among them. Unless training, the table need not have the columns that options name.
func (s *tables) givenRoles(training bool) (roles []data.Role, label int, err error) {
	roles, label = make([]data.Role, len(s.Fields)), -1
	for i, field := range s.Fields {
		switch {
		case field.Kind == table.Other:
			roles[i] = data.Ignored
		case field.Kind == table.Cells && (unnamed.MatchString(field.Name) || idName.MatchString(field.Name)):
			roles[i] = data.ID
		}
	}
	for _, name := range s.Ignore {
		if i := s.find(name); i >= 0 {
			roles[i] = data.Ignored
		} else if training {
			return nil, 0, usage("--ignore: %s has no column %q; it has %s", s, name, some(s.names(), 20))
		}
	}
	if s.Label != "" {
		if label = s.find(s.Label); label < 0 && training {
			return nil, 0, usage("--label: %s has no column %q; it has %s", s, s.Label, some(s.names(), 20))
		}
		return roles, label, nil
	}
	for i, field := range s.Fields {
		if roles[i] == "" && slices.Contains(labelNames, strings.ToLower(field.Name)) {
			if label >= 0 && training {
				return nil, 0, usage("%s: the label may be %q or %q; choose one with --label", s, s.Fields[label].Name, field.Name)
			}
			label = i
		}
	}
	return roles, label, nil
}

// find gives the field with a name, else with that name in other capitals, else with that number, or −1.
func (s *tables) find(name string) int {
	names, name := s.names(), strings.TrimSpace(name)
	i := slices.Index(names, name)
	if i < 0 {
		i = slices.IndexFunc(names, func(n string) bool { return strings.EqualFold(n, name) })
	}
	if number, err := strconv.Atoi(name); i < 0 && err == nil && number >= 1 && number <= len(names) {
		i = number - 1
	}
	return i
}

func (s *tables) names() (names []string) {
	for _, field := range s.Fields {
		names = append(names, field.Name)
	}
	return names
}

// open lists the fields that have no role yet.
func open(roles []data.Role) (fields []int) {
	for i, role := range roles {
		if role == "" {
			fields = append(fields, i)
		}
	}
	return fields
}

func (s *tables) pictureField(roles []data.Role) int {
	for _, i := range open(roles) {
		if s.Fields[i].Kind == table.Image {
			return i
		}
	}
	return -1
}

// guessLabel takes the first or the last column, where only one of them can be the label. A column
// behind an id is a weaker guess: it counts only if the other end is no label, or has gaps.
func (s *tables) guessLabel(roles []data.Role, profiles []profile) (int, error) {
	fields := filter(open(roles), func(i int) bool {
		return s.Fields[i].Kind != table.Cells || profiles[i].filled() > 0 && !profiles[i].countsUp()
	})
	if s.Rows < 2 {
		return 0, fmt.Errorf("%s has only one line", s)
	}
	if len(fields) < 2 {
		return 0, fmt.Errorf("%s needs a label and a feature, but of its columns (%s) only %d can be used; are they separated by commas, semicolons or tabs?",
			s, some(s.names(), 5), len(fields))
	}
	possible := func(i int) bool { return profiles[i].couldBeLabel() }
	ends := filter([]int{fields[0], fields[len(fields)-1]}, possible)
	if behindID := ends != nil && ends[0] > 0 && roles[0] != data.Ignored; len(ends) == 2 && behindID && profiles[ends[1]].gaps == 0 {
		ends = ends[1:]
	}
	if len(ends) == 1 {
		return ends[0], nil
	}
	var candidates []string
	for _, i := range slices.Concat(ends, filter(fields, func(i int) bool { return possible(i) && !slices.Contains(ends, i) })) {
		candidates = append(candidates, s.Fields[i].Name)
	}
	if candidates == nil {
		return 0, usage("%s: no column looks like a label; name it with --label. The columns are %s", s, some(s.names(), 20))
	}
	return 0, usage("%s: name the label with --label; it could be column %s", s, some(candidates, 12))
}
