package data

import (
	"cmp"
	"math"
	"slices"
	"strconv"
	"strings"
)

// MaxClasses is the most classes that a data set may have.
const MaxClasses = 100_000

// Relabel gives the data set other classes, matching them by name. Rows of a class that is not
// among them become [Unseen]; it returns the names of such classes.
func (d *Dataset) Relabel(classes []string) (unseen []string) {
	places := make(map[string]int32, len(classes))
	for i, name := range classes {
		places[name] = int32(i)
	}
	moved := make([]int32, len(d.Classes))
	for i, name := range d.Classes {
		place, known := places[name]
		if !known {
			place, unseen = Unseen, append(unseen, name)
		}
		moved[i] = place
	}
	labels := d.Labels
	for row, label := range labels {
		if label != Unseen {
			labels[row] = moved[label]
		}
	}
	d.Classes = classes
	return unseen
}

// SortClasses puts the classes in numeric order if all are numbers, and else in the order of their
// bytes.
func (d *Dataset) SortClasses() {
	classes := slices.Sorted(slices.Values(d.Classes))
	numbers := make(map[string]float64, len(classes))
	for _, name := range classes {
		if v, err := strconv.ParseFloat(name, 64); err == nil && !math.IsNaN(v) && !strings.Contains(name, "_") {
			numbers[name] = v
		}
	}
	if len(numbers) == len(classes) {
		slices.SortStableFunc(classes, func(a, b string) int { return cmp.Compare(numbers[a], numbers[b]) })
	}
	d.Relabel(classes)
}

// Counts is the number of rows in each class.
func (d *Dataset) Counts() []int {
	counts := make([]int, len(d.Classes))
	for _, label := range d.Labels {
		if label != Unseen {
			counts[label]++
		}
	}
	return counts
}
