// Package read makes data sets, and inputs for prediction, from files: CSV and TSV, Parquet, NumPy's
// .npz and .npy, IDX, and folders of images. A file is known by its content, not its name.
package read

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/kiln/kiln/train/data"
)

// A reader is the state of one call.
type reader struct {
	Options
	ctx        context.Context
	predicting bool

	mutex   sync.Mutex
	held    int64 // bytes in the parts read so far
	cleanup []func()
}

func newReader(ctx context.Context, options Options) (*reader, error) {
	r := &reader{Options: options, ctx: ctx}
	if r.Encoding != nil {
		return r, r.Encoding.Validate()
	}
	return r, nil
}

func (r *reader) note(format string, args ...any) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	if r.Note != nil {
		r.Note(fmt.Sprintf(format, args...))
	}
}

func (r *reader) progress(what string, done, total int64) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	if r.Progress != nil && total > 0 {
		r.Progress(what, done, total)
	}
}

// Splits reads the data for a training run from a path or a named set. Features are standardised by
// the training rows, unless options has an Encoding to keep.
func Splits(ctx context.Context, path string, options Options) (data.Splits, error) {
	r, err := newReader(ctx, options)
	if err != nil {
		return data.Splits{}, err
	}
	defer r.close()
	holdout, validationPath, err := parseValidation(r.Validation)
	if err != nil {
		return data.Splits{}, err
	}
	found, err := r.locateSplits(path, validationPath)
	if err != nil {
		return data.Splits{}, err
	}
	if found.sources[validationPart] != nil {
		holdout = data.Holdout{None: true}
	}

	if err := r.checkOptions(found.sources[:]...); err != nil {
		return data.Splits{}, err
	}
	var chosen choice
	if r.Encoding != nil {
		chosen.Encoding = *r.Encoding
	} else if chosen, err = found.sources[trainPart].encoding(); err != nil {
		return data.Splits{}, err
	}
	// A named set's encoding owes nothing to its training rows, so its own test rows need not wait.
	early := found.name != "" && r.Test == "" && validationPath == ""
	var others errgroup.Group
	var loaded [partCount]*data.Dataset
	loadOthers := func(e data.Encoding, classes []string) {
		others.Go(func() (err error) {
			for _, p := range []part{validationPart, testPart} {
				if found.sources[p] == nil {
					continue
				}
				loaded[p], err = r.load(found.sources[p], &job{encoding: e, classes: classes, quiet: early})
				if p == testPart && r.Test == "" && errors.As(err, new(unlabelledError)) { // as in a competition
					r.note("%s has no labels, so there is no test set", found.sources[p])
				} else if err != nil {
					return err
				}
			}
			return nil
		})
	}
	if early {
		loadOthers(chosen.Encoding, nil)
	}
	splits, err := r.loadTraining(found, chosen, holdout)
	if err == nil && !early {
		loadOthers(splits.Train.Encoding, splits.Train.Classes)
	}
	if othersErr := others.Wait(); err != nil || othersErr != nil {
		return data.Splits{}, cmp.Or(err, othersErr)
	}

	for p, rows := range loaded {
		if rows != nil {
			rows.Encoding = splits.Train.Encoding
			r.matchClasses(rows, splits.Train.Classes, found.sources[p])
		}
	}
	if splits.Test = loaded[testPart]; loaded[validationPart] != nil {
		splits.Validation = loaded[validationPart]
	}
	splits.Name, splits.Photos = found.name, found.sources[trainPart].photos()
	r.noteSuspects(splits.Train)
	return splits, nil
}

// Labelled reads rows to evaluate the model whose Encoding and Classes are in options. Of a path
// that has several parts it reads the test part. Classes are matched by name.
func Labelled(ctx context.Context, path string, options Options) (*data.Dataset, error) {
	if options.Encoding == nil {
		return nil, errors.New("read.Labelled needs a model's encoding")
	}
	r, err := newReader(ctx, options)
	if err != nil {
		return nil, err
	}
	defer r.close()
	from, err := r.locatePart(path, r.Labels, testPart)
	if err != nil {
		return nil, err
	}
	if err := r.checkOptions(from); err != nil {
		return nil, err
	}
	rows, err := r.load(from, &job{encoding: *r.Encoding, classes: r.Classes})
	if err != nil {
		return nil, err
	}
	r.matchClasses(rows, r.Classes, from)
	return rows, nil
}

// namedValidationRows is the default for a named set, as in TensorFlow's MNIST loader.
const namedValidationRows = 5000

func (r *reader) loadTraining(found parts, chosen choice, holdout data.Holdout) (splits data.Splits, err error) {
	from := found.sources[trainPart]
	rows, err := r.load(from, &job{encoding: chosen.Encoding, classes: r.Classes, trial: chosen.otherwise != nil, packed: chosen.widen != nil})
	if errors.Is(err, errNarrow) {
		if chosen, err = chosen.otherwise(); err == nil {
			rows, err = r.load(from, &job{encoding: chosen.Encoding, packed: chosen.widen != nil})
		}
	}
	if err != nil {
		return splits, err
	}
	if err := r.checkClasses(rows); err != nil {
		return splits, fmt.Errorf("%s: %w", from, err)
	}

	leading := 0
	if found.name != "" && !holdout.None {
		if leading = max(holdout.Rows, int(holdout.Fraction*float64(rows.Len())+0.5)); holdout == (data.Holdout{}) {
			leading = namedValidationRows
		}
		if leading >= rows.Len() || slices.Contains(rows.Slice(leading, rows.Len()).Counts(), 0) {
			return splits, usage("%d validation rows are too many for the %d of %s: each class keeps a training row", leading, rows.Len(), from)
		}
		holdout = data.Holdout{None: true}
	}
	if spare := rows.Len() - len(rows.Classes); holdout.Rows > spare {
		return splits, usage("%d validation rows are too many for the %d of %s: each class keeps a training row", holdout.Rows, rows.Len(), from)
	}
	switch {
	case r.Encoding != nil:
		splits.Train, splits.Validation, err = rows.Split(holdout)
	case chosen.widen != nil:
		splits, err = prepareBytes(rows, chosen.widen, holdout)
	default:
		splits, err = data.Prepare(rows, nil, holdout)
	}
	if err != nil {
		return splits, fmt.Errorf("%s: %w", from, err)
	}
	if leading > 0 {
		splits.Train, splits.Validation = splits.Train.Slice(leading, rows.Len()), splits.Train.Slice(0, leading)
	}
	return splits, nil
}

// checkClasses refuses labels that are not an existing model's, or are plainly no classes.
func (r *reader) checkClasses(rows *data.Dataset) error {
	if n := len(rows.Classes); n > 50 && 2*n > rows.Len() && slices.ContainsFunc(rows.Classes, fractional) {
		return fmt.Errorf("the labels are measurements, not classes: %d rows have %d different ones, such as %s", rows.Len(), n, some(rows.Classes, 3))
	}
	if r.Classes == nil {
		return nil
	}
	own := rows.Classes
	if unseen := rows.Relabel(r.Classes); len(unseen) > 0 || len(own) != len(r.Classes) {
		return fmt.Errorf("its %d classes (%s) are not the model's %d (%s)", len(own), some(own, 12), len(r.Classes), some(r.Classes, 12))
	}
	return nil
}

func fractional(name string) bool {
	_, err := strconv.ParseFloat(name, 64)
	return err == nil && strings.Contains(name, ".")
}

func (r *reader) matchClasses(rows *data.Dataset, classes []string, from source) {
	if unseen := rows.Relabel(classes); len(unseen) > 0 {
		wrong := rows.Len()
		for _, n := range rows.Counts() {
			wrong -= n
		}
		r.note("%s: training never saw the label of %s (%s); they count as wrong", from, counted(wrong, "row"), some(unseen, 8))
	}
}
