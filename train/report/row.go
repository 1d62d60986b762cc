package report

import (
	"math"
	"strings"

	"github.com/kiln/kiln/train/data"
)

// rowText gives a row's first values as they were read, by which it can be found in its file.
func rowText(rows *data.Dataset, i int) string {
	const most = 8
	e, names := &rows.Encoding, rows.Encoding.Names()
	var indicators []bool
	for _, c := range e.Columns {
		for j := range c.Width() {
			indicators = append(indicators, c.Role == data.Category || c.Marked && j == 1)
		}
	}
	var parts []string
	features := rows.Slice(i, i+1).Features
	for j := 0; j < len(features) && len(parts) <= most; j++ {
		value := float64(features[j])
		if e.Mean != nil {
			value = value*e.Deviation[j] + e.Mean[j]
			if math.Abs(value) < 1e-6*(math.Abs(e.Mean[j])+e.Deviation[j]) { // all that standardising left of a zero
				value = 0
			}
		}
		switch {
		case names == nil:
			parts = append(parts, number(value))
		case indicators[j] && value != 0:
			parts = append(parts, names[j])
		case indicators[j], j+1 < len(names) && names[j+1] == names[j]+" missing" && features[j+1] != 0:
		default:
			parts = append(parts, names[j]+"="+number(value))
		}
	}
	if len(parts) > most {
		parts[most] = "…"
	}
	return strings.Join(parts, ", ")
}
