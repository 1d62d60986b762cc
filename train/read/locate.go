package read

import (
	"cmp"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"unicode"

	"github.com/kiln/kiln/train/read/internal/array"
	"github.com/kiln/kiln/train/read/internal/table"
)

type part int

const (
	trainPart part = iota
	validationPart
	testPart
	partCount
)

// parts is what a path holds. Rows that are not marked as anything are the training part.
type parts struct {
	sources [partCount]source
	name    string // of a named set
}

var partWords = map[string]part{
	"train": trainPart, "training": trainPart,
	"val": validationPart, "valid": validationPart, "validation": validationPart, "dev": validationPart,
	"test": testPart, "testing": testPart, "t10k": testPart,
}

// partNamed finds a part's name among the words of a file's or an array's.
func partNamed(name string) (p part, found bool) {
	for _, word := range words(name) {
		if p, found = partWords[word]; found {
			break
		}
	}
	return p, found
}

func words(name string) []string {
	return strings.FieldsFunc(strings.ToLower(name), func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) })
}

// sole is the only part, if there is just one.
func (p parts) sole() source {
	if present := filter(p.sources[:], func(s source) bool { return s != nil }); len(present) == 1 {
		return present[0]
	}
	return nil
}

func (r *reader) locateSplits(path, validationPath string) (parts, error) {
	found, err := r.locate(path)
	if err != nil {
		return found, err
	}
	if only := found.sole(); only != nil {
		found.sources = [partCount]source{trainPart: only}
	}
	if found.sources[trainPart] == nil {
		return found, fmt.Errorf("%s has no training part", path)
	}
	if r.Labels != "" {
		if err := r.attachLabels(found.sources[trainPart], r.Labels); err != nil {
			return found, err
		}
	}
	if own := found.sources[validationPart]; own != nil && r.Validation != "" {
		r.note("%s is not used, since --validation is given", own)
		found.sources[validationPart] = nil
	}
	if validationPath != "" {
		if found.sources[validationPart], err = r.locatePart(validationPath, "", validationPart); err != nil {
			return found, err
		}
	}
	if r.Test != "" {
		found.sources[testPart], err = r.locatePart(r.Test, r.TestLabels, testPart)
	}
	return found, err
}

// locatePart finds the wanted part of a path, or else its only part or its test part.
func (r *reader) locatePart(path, labels string, want part) (source, error) {
	found, err := r.locate(path)
	if err != nil {
		return nil, err
	}
	from := cmp.Or(found.sole(), found.sources[want], found.sources[testPart], found.sources[validationPart])
	if found.sole() == nil && found.name == "" {
		r.note("%s has several parts; reading %s", path, from)
	}
	if labels != "" {
		err = r.attachLabels(from, labels)
	}
	return from, err
}

// locate finds at least one part, and reads no more than headers.
func (r *reader) locate(path string) (found parts, err error) {
	if r.Named != nil {
		files, err := r.Named(r.ctx, path, r.progress)
		if err != nil {
			return found, err
		}
		if files != nil {
			found, err = r.idxFolder(files, path, "")
			found.name = path
			return found, err
		}
	}
	if info, err := os.Stat(path); err == nil && info.IsDir() {
		return r.folder(path)
	}
	name, onDisk, file, err := r.open(path)
	if err != nil {
		return found, err
	}

	var x *array.Array
	var t *table.Table
	switch sniff(name, file) {
	case zipFormat:
		return r.archive(name, file)
	case idxFormat:
		if match := idxName.FindStringSubmatch(filepath.Base(path)); match != nil && match[3] == "images" {
			if found, err = r.idxFolder(os.DirFS(filepath.Dir(path)), filepath.Dir(path), match[0]); match[2] != "train" || r.predicting {
				p, _ := partNamed(match[2])
				found.sources = [partCount]source{found.sources[p]}
			}
			return found, err
		}
		x, err = array.IDX(name, file)
	case npyFormat:
		x, err = array.NPY(name, file)
	case parquetFormat:
		t, err = table.Parquet(name, []table.Shard{{Name: name, Path: onDisk}})
	case imageFormat:
		if !r.predicting {
			return found, fmt.Errorf("%s is one image: a data set is a folder with a sub-folder of images for each class", name)
		}
		found.sources[trainPart] = &images{reader: r, name: name, files: []imageFile{{onDisk, path}}}
		return found, nil
	case workbookFormat:
		return found, fmt.Errorf(`%s is a workbook: save the sheet as "CSV UTF-8"`, name)
	case textFormat:
		t, err = table.CSV(name, func() io.Reader { return io.NewSectionReader(file, 0, file.Size()) }, file.Size(), r.headerHints())
	}
	switch {
	case err != nil:
	case x != nil:
		found.sources[trainPart] = &arrays{reader: r, x: x}
	default:
		found.sources[trainPart] = r.newTables(t)
	}
	return found, err
}
