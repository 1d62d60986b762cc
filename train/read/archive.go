package read

import (
	"cmp"
	"fmt"
	"io"
	"io/fs"
	"math"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/kiln/kiln/train/internal/classes"
	"github.com/kiln/kiln/train/read/internal/array"
	"github.com/kiln/kiln/train/read/internal/table"
)

// archive sorts the arrays of a .npz file into parts by their names, and tells rows from labels.
func (r *reader) archive(name string, file *io.SectionReader) (found parts, err error) {
	all, unusable, err := array.NPZ(name, file, r.spool)
	if err != nil {
		return found, err
	}
	if len(all) == 0 {
		return found, cmp.Or(unusable, fmt.Errorf(`%s is a workbook or a zip archive: save a sheet as "CSV UTF-8", or unpack the archive`, name))
	}
	var groups [partCount][]*array.Array
	for _, a := range all {
		p, _ := partNamed(a.Key)
		groups[p] = append(groups[p], a)
	}
	for p, group := range groups {
		if len(group) == 0 {
			continue
		}
		s, err := r.pair(name, group)
		if unusable != nil && (err != nil || s.y == nil) {
			return found, unusable
		} else if err != nil {
			return found, err
		}
		found.sources[p] = s
	}
	if unusable != nil {
		r.note("skipped %v", unusable)
	}
	return found, nil
}

func (r *reader) pair(name string, group []*array.Array) (*arrays, error) {
	called := func(names ...string) func(*array.Array) bool {
		return func(a *array.Array) bool {
			return slices.ContainsFunc(words(a.Key), func(word string) bool { return slices.Contains(names, word) })
		}
	}
	// one gives the array that passes the first test that exactly one passes.
	one := func(among []*array.Array, tests ...func(*array.Array) bool) *array.Array {
		for _, test := range tests {
			if passed := filter(among, test); len(passed) == 1 {
				return passed[0]
			}
		}
		return nil
	}
	if len(group) == 1 {
		return &arrays{reader: r, x: group[0]}, nil
	}
	y := one(group, func(a *array.Array) bool { return a.Key == r.Label }, called("y", "label", "labels", "target", "targets"), couldBeLabels)
	if y == nil {
		return nil, usage("%s: name the array of labels with --label; it has %s", name, some(keys(group), 12))
	}
	rest := filter(group, func(a *array.Array) bool { return a != y && !slices.Contains(r.Ignore, a.Key) })
	x := one(rest, func(*array.Array) bool { return true }, called("x", "data", "images", "features", "embeddings"),
		func(a *array.Array) bool { return a.Len() == y.Len() && a.Width() > 1 })
	if x == nil {
		return nil, usage("%s: the rows may be any of %s; name the others with --ignore", name, some(keys(rest), 12))
	}
	if unused := filter(rest, func(a *array.Array) bool { return a != x }); len(unused) > 0 {
		r.note("%s: the rows are %q and the labels %q; left out %s", name, x.Key, y.Key, some(keys(unused), 12))
	}
	return &arrays{reader: r, x: x, y: y}, nil
}

func keys(group []*array.Array) (names []string) {
	for _, a := range group {
		names = append(names, a.Key)
	}
	return names
}

func couldBeLabels(a *array.Array) bool {
	if a.Strings() {
		return true
	}
	values, err := head(a)
	for row := range slices.Chunk(values, a.Width()) {
		if label, err := classes.Label(row); err != nil || label != math.Trunc(label) {
			return false
		}
	}
	return err == nil && len(a.Shape) <= 2
}

// attachLabels gives a lone array the labels in another file.
func (r *reader) attachLabels(to source, labelsPath string) error {
	s, ok := to.(*arrays)
	if !ok {
		return usage("--labels is for an array, and %s is not one", to)
	}
	name, _, file, err := r.open(labelsPath)
	if err != nil {
		return err
	}
	var inside []*array.Array
	switch s.y = nil; sniff(name, file) {
	case npyFormat:
		s.y, err = array.NPY(name, file)
	case idxFormat:
		s.y, err = array.IDX(name, file)
	case zipFormat:
		if inside, _, err = array.NPZ(name, file, r.spool); len(inside) != 1 {
			return cmp.Or(err, fmt.Errorf("%s must hold the labels alone, but has %d arrays", name, len(inside)))
		}
		s.y = inside[0]
	default:
		s.lines, err = table.Lines(name, file, s.x.Len()+2)
	}
	return err
}

var idxName = regexp.MustCompile(`^(.*?)(train|t10k|test)-(images|labels)[-.]idx\d-[a-z]+(\.gz)?$`)

// idxFolder pairs the IDX files in a folder. If it holds several sets, as EMNIST's does, member
// names a file of the one to take.
func (r *reader) idxFolder(folder fs.FS, name, member string) (found parts, err error) {
	entries, err := fs.ReadDir(folder, ".")
	if err != nil {
		return found, err
	}
	var files [partCount]struct{ x, y *array.Array }
	var prefixes []string
	for _, entry := range entries {
		match := idxName.FindStringSubmatch(entry.Name())
		if match == nil || hidden(entry.Name()) || member != "" && idxName.FindStringSubmatch(member)[1] != match[1] {
			continue
		}
		if prefixes = append(prefixes, match[1]); match[1] != prefixes[0] {
			return found, usage("%s holds several sets, such as %s… and %s…: give the train-images file of one", name, prefixes[0], match[1])
		}
		p, _ := partNamed(match[2])
		slot := &files[p].x
		if match[3] == "labels" {
			slot = &files[p].y
		}
		if *slot != nil { // it is there both zipped and not
			continue
		}
		if *slot, err = r.openIDX(folder, name, entry.Name()); err != nil {
			return found, err
		}
		(*slot).Transposed = strings.HasPrefix(match[1], "emnist") && len((*slot).Shape) == 3
	}
	for p, pair := range files {
		switch {
		case pair.x != nil && (pair.y != nil || member != ""):
			found.sources[p] = &arrays{reader: r, x: pair.x, y: pair.y}
		case pair.x != nil || pair.y != nil && member == "":
			return found, fmt.Errorf("%s is there without its partner: a part needs both images and labels", cmp.Or(pair.x, pair.y).Name)
		}
	}
	return found, nil
}

func (r *reader) openIDX(folder fs.FS, folderName, name string) (*array.Array, error) {
	// Some downloads unpack each file into a folder named like it.
	if inside, _ := fs.ReadDir(folder, name); len(inside) > 0 {
		name = path.Join(name, inside[max(slices.IndexFunc(inside, func(e fs.DirEntry) bool { return !hidden(e.Name()) }), 0)].Name())
	}
	file, err := folder.Open(name)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", folderName, err)
	}
	r.later(func() { file.Close() })
	info, err := file.Stat()
	content, ok := file.(io.ReaderAt)
	if err != nil || !ok {
		return nil, cmp.Or(err, fmt.Errorf("%s in %s is not a plain file", name, folderName))
	}
	return array.IDX(filepath.Join(folderName, name), io.NewSectionReader(content, 0, info.Size()))
}
