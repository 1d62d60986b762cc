package data

import (
	"fmt"
	"slices"
)

// Column is one column of a table, and what the model makes of it.
type Column struct {
	Name string `json:"name"`
	Role Role   `json:"role"`

	// Marked gives a Number a second feature, which is 1 where the number is missing.
	Marked bool `json:"marked,omitempty"`
	// Categories are a Category's values, sorted by bytes. "" stands for a missing one.
	Categories []string `json:"categories,omitempty"`
	// Length is the count of numbers in a List.
	Length int `json:"length,omitempty"`
}

// Role is the part that a column plays.
type Role string

// The model reads columns of the first four roles, and leaves out the others.
const (
	Number   Role = "number"   // standardised; a missing one becomes the training mean
	Category Role = "category" // one-hot; a value not seen in training is all zeros
	List     Role = "list"     // an embedding, standardised
	Picture  Role = "image"    // an image file in each row; no other column is then read

	Label   Role = "label"
	ID      Role = "id"
	Text    Role = "text"    // too many different values to be categories
	Empty   Role = "empty"   // no values at all
	Ignored Role = "ignored" // by request, or of a type that can't be a feature
)

// Inputs is how many values the column gives to [Encoding.EncodeValues] or [Encoding.EncodeCells].
func (c *Column) Inputs() int {
	switch c.Role {
	case Number, Category:
		return 1
	case List:
		return c.Length
	}
	return 0
}

// Width is how many features the column becomes.
func (c *Column) Width() int {
	switch {
	case c.Role == Category:
		return len(c.Categories)
	case c.Role == Number && c.Marked:
		return 2
	}
	return c.Inputs()
}

// Inputs is the number of values in a row as the user holds it. It differs from [Encoding.Width]
// for a table with categories or missing numbers.
func (e *Encoding) Inputs() int {
	if !e.tabular() {
		return e.Width()
	}
	inputs := 0
	for i := range e.Columns {
		inputs += e.Columns[i].Inputs()
	}
	return inputs
}

// tabular reports whether rows are encoded column by column.
func (e *Encoding) tabular() bool { return len(e.Columns) > 0 && !e.Image() }

func (e *Encoding) has(role Role) bool {
	return slices.ContainsFunc(e.Columns, func(c Column) bool { return c.Role == role })
}

func (e *Encoding) validateColumns() error {
	width := 0
	for _, c := range e.Columns {
		switch {
		case !slices.Contains([]Role{Number, Category, List, Picture, Label, ID, Text, Empty, Ignored}, c.Role):
			return fmt.Errorf("column %q has the unknown role %q", c.Name, c.Role)
		case c.Role == List && (c.Length < 1 || c.Length > MaxWidth),
			c.Role == Category && (len(c.Categories) == 0 || !slices.IsSorted(c.Categories)),
			e.Image() && (c.Role == Category || c.Marked),
			!e.Image() && c.Role == Picture:
			return fmt.Errorf("column %q is not a valid %s", c.Name, c.Role)
		}
		width += c.Width()
	}
	if len(e.Columns) > 0 && !e.has(Picture) && width != e.Width() {
		return fmt.Errorf("the columns make %d values, but a row has %d", width, e.Width())
	}
	if e.tabular() && e.Pixels {
		return fmt.Errorf("a table of pixels can't have the shape %v", e.Shape)
	}
	return nil
}
