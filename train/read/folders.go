package read

import (
	"cmp"
	"context"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"

	"github.com/kiln/kiln/train/read/internal/photo"
	"github.com/kiln/kiln/train/read/internal/table"
)

// imageEndings has formats that can't be read too, so that such files are reported and not passed over.
var imageEndings = strings.Fields(".png .jpg .jpeg .jpe .jfif .gif .bmp .webp .heic .heif .avif .jxl .jp2 .tif .tiff .dng .cr2 .nef .arw .pgm .ppm")

func imageName(name string) bool {
	return slices.Contains(imageEndings, strings.ToLower(filepath.Ext(name)))
}

func hidden(name string) bool { return strings.HasPrefix(name, ".") || name == "__MACOSX" }

// A listing is the files under a folder, in the order of their names. Each is given as the steps of
// its path from there.
type listing struct {
	root           string
	images, shards [][]string
	idx            []string // the first IDX file
	others         []string
	hidden         int
}

func (l *listing) path(steps []string) string {
	return filepath.Join(l.root, filepath.Join(steps...))
}

// walk follows links, except those that lead back into a folder that it is in.
func (r *reader) walk(l *listing, steps []string, above []fs.FileInfo) error {
	entries, err := os.ReadDir(l.path(steps))
	if err != nil || r.ctx.Err() != nil {
		return cmp.Or(err, context.Cause(r.ctx))
	}
	for _, entry := range entries {
		name, inner := entry.Name(), append(slices.Clip(steps), entry.Name())
		var info fs.FileInfo
		if !entry.Type().IsRegular() {
			info, _ = os.Stat(l.path(inner)) // a broken link is reported when it is opened
		}
		switch {
		case hidden(name):
			l.hidden++
		case idxName.MatchString(name):
			if l.idx == nil {
				l.idx = inner
			}
		case info != nil && info.IsDir():
			if !slices.ContainsFunc(above, func(a fs.FileInfo) bool { return os.SameFile(a, info) }) {
				if err := r.walk(l, inner, append(slices.Clip(above), info)); err != nil {
					return err
				}
			}
		case info != nil && !info.Mode().IsRegular():
			l.others = append(l.others, name)
		case imageName(name) || filepath.Ext(name) == "" && decodable(l.path(inner)):
			l.images = append(l.images, inner)
		case strings.EqualFold(filepath.Ext(name), ".parquet"):
			l.shards = append(l.shards, inner)
		default:
			l.others = append(l.others, name)
		}
	}
	return nil
}

func decodable(path string) bool {
	_, err := withFile(path, photo.Size)
	return err == nil
}

func (r *reader) folder(root string) (found parts, err error) {
	self, err := os.Stat(root)
	if err != nil {
		return found, err
	}
	l := &listing{root: root}
	if err := r.walk(l, nil, []fs.FileInfo{self}); err != nil {
		return found, err
	}
	switch {
	case l.idx != nil && (len(l.idx) == 1 || len(l.images) == 0):
		inner := l.path(l.idx[:len(l.idx)-1])
		return r.idxFolder(os.DirFS(inner), inner, "")
	case len(l.shards) > 0 && len(l.images) <= len(l.shards):
		return r.shardFolder(l)
	case len(l.images) == 0 && len(l.others) > 0:
		return found, fmt.Errorf("%s has no images, IDX files or Parquet shards; if one of its files is meant (%s), give that", root, some(l.others, 5))
	case len(l.images) == 0:
		return found, fmt.Errorf("%s has no images, IDX files or Parquet shards", root)
	}
	skipped := []string{counted(l.hidden, "hidden file"), counted(len(l.others)+len(l.shards), "non-image file")}
	if skipped = filter(skipped, func(text string) bool { return text[0] != '0' }); skipped != nil {
		r.note("%s: skipped %s", root, strings.Join(skipped, " and "))
	}
	if !r.predicting {
		return r.classFolders(l)
	}
	all := &images{reader: r, name: root}
	for _, steps := range l.images {
		all.files = append(all.files, imageFile{l.path(steps), l.path(steps)})
	}
	found.sources[trainPart] = all
	return found, nil
}

// shardFolder sorts shards into parts by their paths, as in Hugging Face's data/test-00000.parquet.
func (r *reader) shardFolder(l *listing) (found parts, err error) {
	var groups [partCount][]table.Shard
	marked := slices.ContainsFunc(l.shards, func(steps []string) bool { _, ok := partNamed(filepath.Join(steps...)); return ok })
	for _, steps := range l.shards {
		if slices.ContainsFunc(steps[:len(steps)-1], func(step string) bool { return strings.Contains(step, "=") }) {
			return found, fmt.Errorf("%s keeps a column in its folders' names: save the table without partitions", l.path(steps))
		}
		if p, ok := partNamed(filepath.Join(steps...)); ok == marked {
			groups[p] = append(groups[p], table.Shard{Name: l.path(steps), Path: l.path(steps)})
		} else {
			r.note("skipped %s, which is not named as train, validation or test", l.path(steps))
		}
	}
	for p, shards := range groups {
		if len(shards) == 0 {
			continue
		}
		name := shards[0].Name
		if len(shards) > 1 {
			name += fmt.Sprintf(" (and %s)", counted(len(shards)-1, "more shard"))
		}
		t, err := table.Parquet(name, shards)
		if err != nil {
			return found, err
		}
		found.sources[p] = r.newTables(t)
	}
	return found, nil
}

// classFolders labels images by the folders that they are in.
func (r *reader) classFolders(l *listing) (found parts, err error) {
	// An unpacked archive often has everything inside one more folder.
	depth, first := 0, l.images[0]
	for !slices.ContainsFunc(l.images, func(steps []string) bool { return len(steps) < depth+3 || steps[depth] != first[depth] }) &&
		(r.Encoding == nil || !slices.Contains(r.Classes, first[depth])) {
		depth++
	}
	partOf := func(steps []string) (part, bool) {
		p, ok := partWords[strings.ToLower(steps[depth])]
		return p, ok && len(steps) > depth+2
	}
	// "train" may also be a class, beside "bus" and "car"; then it has no folders inside.
	split := slices.ContainsFunc(l.images, func(steps []string) bool { _, ok := partOf(steps); return ok })

	var sets [partCount]*images
	var loose []string
	onlyParts := true // the folders are train and test, say, with no classes inside
	for _, steps := range l.images {
		p, class, ok := trainPart, depth, len(steps) > depth+1
		if split {
			p, ok = partOf(steps)
			class++
		}
		if !ok {
			loose = append(loose, l.path(steps))
			continue
		}
		if !utf8.ValidString(steps[class]) {
			return found, fmt.Errorf("the name of the folder %q is not UTF-8, so it can't name a class: rename it", l.path(steps[:class+1]))
		}
		_, named := partWords[strings.ToLower(steps[class])]
		if onlyParts = onlyParts && named; sets[p] == nil {
			sets[p] = &images{reader: r, name: l.path(steps[:class])}
			found.sources[p] = sets[p]
		}
		sets[p].files = append(sets[p].files, imageFile{l.path(steps), norm.NFC.String(steps[class])})
	}
	if onlyParts {
		return found, fmt.Errorf("%s has images but no classes: put them in one sub-folder for each class", l.root)
	}
	if len(loose) > 0 {
		r.note("%s: skipped %s outside any class's folder, such as %s", l.root, counted(len(loose), "image"), loose[0])
	}
	return found, nil
}
