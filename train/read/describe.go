package read

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/kiln/kiln/train/data"
)

// Describe says what was read, in a few lines: the rows, the classes, and each column's role.
func Describe(splits data.Splits) string {
	train := splits.Train
	text := grouped(train.Len()) + " training"
	if splits.Validation != nil && splits.Test != nil {
		text += ", " + grouped(splits.Validation.Len()) + " validation"
	} else if splits.Validation != nil {
		text += " and " + grouped(splits.Validation.Len()) + " validation"
	}
	if splits.Test != nil {
		text += " and " + grouped(splits.Test.Len()) + " test"
	}
	text += " rows of " + train.Encoding.String()
	if columns := len(filter(train.Encoding.Columns, isInput)); columns > 0 && columns != train.Encoding.Width() {
		text += ", from " + counted(columns, "column")
	}
	var classes []string
	for class, n := range train.Counts() {
		classes = append(classes, fmt.Sprintf("%s (%s)", plain(train.Classes[class]), grouped(n)))
	}
	text += fmt.Sprintf("\n%s classes: %s\n", grouped(len(classes)), shortened(classes, 12))
	for _, line := range describeColumns(train.Encoding.Columns) {
		text += "  " + line + "\n"
	}
	return text
}

var roleTitles = []struct {
	role  data.Role
	title string
}{
	{data.Label, "label"},
	{data.Picture, "image"},
	{data.Number, "number"},
	{data.Category, "category"},
	{data.List, "embedding"},
	{data.ID, "left out, id"},
	{data.Text, "left out, text with too many values"},
	{data.Empty, "left out, empty"},
	{data.Ignored, "left out, ignored"},
}

// describeColumns gives a line for each role.
func describeColumns(columns []data.Column) (lines []string) {
	for _, r := range roleTitles {
		var names []string
		for _, c := range filter(columns, func(c data.Column) bool { return c.Role == r.role }) {
			switch name := plain(c.Name); {
			case c.Marked:
				names = append(names, name+" (some missing)")
			case c.Role == data.Category || c.Role == data.List:
				names = append(names, fmt.Sprintf("%s (%d)", name, c.Width()))
			default:
				names = append(names, name)
			}
		}
		if len(names) > 100 {
			lines = append(lines, fmt.Sprintf("%s: %d columns from %s to %s", r.title, len(names), names[0], names[len(names)-1]))
		} else if len(names) > 0 {
			lines = append(lines, r.title+": "+strings.Join(names, ", "))
		}
	}
	return lines
}

// plain quotes a name only if it is empty, or has characters that would disturb a terminal.
func plain(name string) string {
	if name == "" || strings.ContainsFunc(name, func(r rune) bool { return !strconv.IsPrint(r) }) {
		return strconv.Quote(name)
	}
	return name
}

// some lists names in quotes, up to a number.
func some(names []string, most int) string {
	quoted := slices.Clone(names)
	for i := range min(most, len(names)) {
		quoted[i] = fmt.Sprintf("%.60q", names[i])
	}
	return shortened(quoted, most)
}

func shortened(items []string, most int) string {
	if len(items) > most {
		return fmt.Sprintf("%s and %d more", strings.Join(items[:most], ", "), len(items)-most)
	}
	return strings.Join(items, ", ")
}

func counted(n int, thing string) string {
	if n == 1 {
		return "1 " + thing
	}
	return grouped(n) + " " + thing + "s"
}

func grouped(n int) string {
	if n < 1000 {
		return strconv.Itoa(n)
	}
	return fmt.Sprintf("%s,%03d", grouped(n/1000), n%1000)
}

func filter[T any](items []T, keep func(T) bool) (kept []T) {
	for _, item := range items {
		if keep(item) {
			kept = append(kept, item)
		}
	}
	return kept
}
