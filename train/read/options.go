package read

import (
	"context"
	"fmt"
	"image"
	"io"
	"io/fs"
	"slices"
	"strconv"
	"strings"

	"github.com/kiln/kiln/train/data"
)

// Options says how to read. The zero value suits most files. Error messages call the options by the
// flags of the train command, such as --label.
type Options struct {
	// Test is a labelled test set. It takes the place of one that the data has.
	Test string
	// Validation is a count ("500"), a fraction ("0.2"), "0" for none, or a path. By default it is
	// the data's own validation part, or the first 5,000 rows of a named set, or a stratified tenth.
	Validation string

	// Label is a table's label column, by name or by number from 1, or an archive's array of labels.
	Label string
	// Ignore lists columns to leave out.
	Ignore []string
	// Labels and TestLabels are files of labels for lone arrays: arrays, or text with one a line.
	Labels, TestLabels string

	// ImageSize is what image files are shrunk to: "32", or width and height as "48x32".
	ImageSize string
	// SkipBad goes on without the images that can't be read.
	SkipBad bool

	// Encoding and Classes are those of an existing model. The rows are then made to suit it.
	Encoding *data.Encoding
	Classes  []string

	// Named gives the IDX files of a named set, or nil if the name is none. Set it to mnist.Files.
	Named func(ctx context.Context, name string, progress func(what string, done, total int64)) (fs.FS, error)
	// MemoryLimit, if set, is the bytes free on the card that must hold the rows.
	MemoryLimit int64
	// Stdin is read for the path "-". The default is os.Stdin.
	Stdin io.Reader

	// Progress hears how far a stage has come, and Note what was skipped or looks amiss. They are
	// never called at the same time.
	Progress func(what string, done, total int64)
	Note     func(text string)
}

// UsageError means that the files may be sound, but the options are wrong or must say more.
type UsageError struct{ Message string }

func (e *UsageError) Error() string { return e.Message }

func usage(format string, args ...any) error { return &UsageError{fmt.Sprintf(format, args...)} }

func parseValidation(text string) (holdout data.Holdout, path string, err error) {
	number, percent := strings.CutSuffix(text, "%")
	value, err := strconv.ParseFloat(number, 64)
	if err != nil {
		return holdout, text, nil //nolint:nilerr // what is no number is a path
	}
	count, err := strconv.Atoi(text)
	switch whole := err == nil; {
	case value == 0:
		holdout.None = true
	case whole && count > 0:
		holdout.Rows = count
	case percent && value > 0 && value < 100:
		holdout.Fraction = value / 100
	case !percent && value > 0 && value < 1:
		holdout.Fraction = value
	default:
		return holdout, "", usage("--validation %s is not a count, a fraction below 1 or a path", text)
	}
	return holdout, "", nil
}

const maxImageSide = 2048

func parseImageSize(text string) (size image.Point, err error) {
	sides := strings.SplitN(strings.ReplaceAll(strings.ToLower(text), "×", "x"), "x", 2)
	size.X, _ = strconv.Atoi(sides[0]) // what is no number gives 0
	size.Y, _ = strconv.Atoi(sides[len(sides)-1])
	if min(size.X, size.Y) < 1 || max(size.X, size.Y) > maxImageSide {
		return size, usage("--image-size %s is not a side from 1 to %d, or a width and height such as 48x32", text, maxImageSide)
	}
	return size, nil
}

// checkOptions refuses an option that would have no effect on the sources, of which the first is the main one.
func (r *reader) checkOptions(sources ...source) error {
	main, e := sources[0], r.Encoding
	hasColumns := slices.ContainsFunc(sources, func(s source) bool {
		pair, isArray := s.(*arrays)
		_, isTable := s.(*tables)
		return isTable || isArray && pair.x.Key != "" && (r.Label == "" || pair.y != nil && pair.y.Key == r.Label)
	})
	switch {
	case r.Label != "" && !hasColumns:
		return usage("--label: %s has no column or array %q", main, r.Label)
	case len(r.Ignore) > 0 && !hasColumns:
		return usage("--ignore is for a table's columns, and %s has none", main)
	case r.TestLabels != "" && r.Test == "":
		return usage("--test-labels needs --test")
	case r.ImageSize != "" && !main.photos():
		return usage("--image-size is for image files, and %s has none", main)
	case e == nil:
		return nil
	}

	if r.ImageSize != "" {
		size, err := parseImageSize(r.ImageSize)
		if err != nil {
			return err
		}
		if e.Image() && size != image.Pt(e.Shape[1], e.Shape[0]) {
			return usage("--image-size %s does not suit the model, which takes %s", r.ImageSize, e)
		}
	}
	if t, ok := main.(*tables); ok {
		places, _ := t.places(e, !e.Headerless && !t.Headerless)
		for _, name := range r.Ignore {
			field := t.find(name)
			if i := slices.Index(places, field); field >= 0 && i >= 0 && isInput(e.Columns[i]) {
				return usage("--ignore: the model reads column %q", name)
			}
		}
	}
	return nil
}
