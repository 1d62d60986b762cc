package main

import (
	"cmp"
	"encoding/csv"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"
)

// answers writes predictions as text, JSON Lines or CSV.
type answers struct {
	*console
	top    int
	csv    bool
	header []string

	classes []string
	quoted  [][]byte // the classes as JSON strings
	order   []int
	table   *csv.Writer
}

func (a *answers) check(command *cobra.Command) error {
	switch {
	case a.top < 1 && command.Flags().Changed("top"):
		return usageErrorf("--top must be at least 1")
	case a.csv && a.json:
		return usageErrorf("give --csv or --json, not both")
	case a.header != nil && (!a.csv || len(a.header) != 2):
		return usageErrorf("--header goes with --csv, and takes two names, such as ImageId,Label")
	}
	return nil
}

func (a *answers) begin(classes []string) {
	a.classes, a.top = classes, min(a.top, len(classes))
	for _, class := range classes {
		a.quoted = append(a.quoted, jsonString(class))
	}
}

func (a *answers) write(input string, probabilities []float32) {
	ranked := a.rank(probabilities)
	switch {
	case a.json:
		a.writeJSON(input, ranked, probabilities)
	case a.csv:
		a.writeCSV(input, ranked, probabilities)
	default:
		line := append(a.out.AvailableBuffer(), printable(input)...)
		for _, class := range ranked {
			line = append(append(append(line, '\t'), printable(a.classes[class])...), '\t')
			line = append(strconv.AppendFloat(line, 100*float64(probabilities[class]), 'f', 2, 64), '%')
		}
		_, _ = a.out.Write(append(line, '\n')) // flush reports it
	}
}

// rank gives the likeliest classes in order, the first of equals first.
func (a *answers) rank(probabilities []float32) []int {
	a.order = a.order[:0]
	if a.top <= 1 {
		best := 0
		for class, p := range probabilities {
			if p > probabilities[best] {
				best = class
			}
		}
		a.order = append(a.order, best)
		return a.order
	}
	for class := range probabilities {
		a.order = append(a.order, class)
	}
	slices.SortFunc(a.order, func(i, j int) int { return cmp.Or(cmp.Compare(probabilities[j], probabilities[i]), i-j) })
	return a.order[:a.top]
}

// writeJSON builds its line by hand, since there may be millions.
func (a *answers) writeJSON(input string, ranked []int, probabilities []float32) {
	line := append(append(a.out.AvailableBuffer(), `{"input":`...), jsonString(input)...)
	line = append(append(append(line, `,"label":`...), a.quoted[ranked[0]]...), `,"probabilities":{`...)
	for i := range cmp.Or(a.top, len(a.classes)) {
		class := i
		if a.top > 0 {
			class = ranked[i]
		}
		line = append(append(line, a.quoted[class]...), ':')
		line = append(strconv.AppendFloat(line, float64(probabilities[class]), 'g', -1, 32), ',')
	}
	_, _ = a.out.Write(append(line[:len(line)-1], "}}\n"...)) // flush reports it
}

func jsonString(text string) []byte {
	quoted, _ := json.Marshal(text) // a string cannot fail
	return quoted
}

func (a *answers) writeCSV(input string, ranked []int, probabilities []float32) {
	if a.table == nil {
		a.table = csv.NewWriter(a.out) // which is buffered already, so it adds no buffer of its own
		header := []string{"input", "label", "probability"}[:2+min(a.top, 1)]
		copy(header, a.header)
		for k := 2; k <= a.top; k++ {
			header = append(header, fmt.Sprint("label_", k), fmt.Sprint("probability_", k))
		}
		_ = a.table.Write(header) // flush reports it
	}
	row := append(make([]string, 0, 3), inert(input))
	for _, class := range ranked {
		row = append(row, inert(a.classes[class]))
		if a.top > 0 {
			row = append(row, strconv.FormatFloat(float64(probabilities[class]), 'g', -1, 32))
		}
	}
	_ = a.table.Write(row)
}

var plainNumber = regexp.MustCompile(`^[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?$`)

// inert keeps a spreadsheet from taking text for a formula. A number stays a number.
func inert(text string) string {
	if strings.IndexAny(strings.TrimLeft(text, " "), "=+-@\t\r\n") == 0 && !plainNumber.MatchString(text) {
		return "'" + text
	}
	return text
}
