package read

import (
	"cmp"
	"errors"
	"fmt"
	"image"
	"io"
	"io/fs"
	"iter"
	"os"
	"slices"

	"github.com/kiln/kiln/train/data"
	"github.com/kiln/kiln/train/internal/picture"
	"github.com/kiln/kiln/train/read/internal/photo"
)

const (
	defaultImageSide = 64
	// sizeSample is how many images are looked at to find their common size.
	sizeSample = 256
)

// images is a source of image files.
type images struct {
	*reader
	name  string
	files []imageFile
}

type imageFile struct {
	path string
	name string // its class, or in prediction what to call it
}

func (s *images) String() string      { return s.name }
func (s *images) photos() bool        { return true }
func (s *images) count() (int, error) { return len(s.files), nil }

func (s *images) encoding() (choice, error) {
	var sizes []image.Point
	for i := range min(len(s.files), sizeSample) {
		if size, err := withFile(s.files[i*len(s.files)/min(len(s.files), sizeSample)].path, photo.Size); err == nil {
			sizes = append(sizes, size)
		}
	}
	return s.imageEncoding(sizes, data.Encoding{})
}

// imageEncoding completes e for grey images or else for colour, given a sample of their sizes.
func (r *reader) imageEncoding(sizes []image.Point, e data.Encoding) (choice, error) {
	size, counts := image.Pt(defaultImageSide, defaultImageSide), map[image.Point]int{}
	for _, s := range sizes {
		if counts[s]++; 2*counts[s] > len(sizes) && max(s.X, s.Y) <= defaultImageSide && min(s.X, s.Y) > 0 {
			size = s
		}
	}
	if r.ImageSize != "" {
		var err error
		if size, err = parseImageSize(r.ImageSize); err != nil {
			return choice{}, err
		}
	}
	e.Pixels = true
	grey, colour := e, e
	grey.Shape, colour.Shape = []int{size.Y, size.X, 1}, []int{size.Y, size.X, 3}
	return either(grey, choice{Encoding: colour}), nil
}

func (s *images) blocks(j *job) iter.Seq2[*block, error] {
	return generate(func(emit func(*block) bool) error {
		if err := j.encoding.TakesImages(); err != nil {
			return fmt.Errorf("%s: %w", s, err)
		}
		for files := range slices.Chunk(s.files, min(len(s.files)/64+1, 32)) {
			b, err := j.block(len(files))
			if err != nil {
				return err
			}
			b.fill = func() error {
				for row, file := range files {
					if err := b.name(row, file.name); err != nil {
						return err
					}
					_, err := withFile(file.path, func(content io.ReadSeeker) (any, error) { return nil, s.putImage(b, row, content) })
					if err := s.tolerate(b, row, file.path, err); err != nil {
						return err
					}
				}
				return nil
			}
			if !emit(b) {
				break
			}
		}
		return nil
	})
}

func withFile[T any](path string, use func(io.ReadSeeker) (T, error)) (result T, err error) {
	file, err := os.Open(path)
	if err != nil {
		return result, err
	}
	defer file.Close()
	return use(file)
}

func (r *reader) putImage(b *block, row int, file io.ReadSeeker) error {
	e, width := &b.encoding, b.encoding.Width()
	return photo.Use(r.ctx, file, func(img image.Image) error {
		if b.pixels == nil {
			return e.EncodeImage(b.features[row*width:][:width], img)
		}
		channels := e.Shape[2]
		if b.trial {
			channels = 3
		}
		pixels, err := picture.Render(img, e.Shape[1], e.Shape[0], channels, e.FitDigits)
		for i := 0; b.trial && i < width; i++ {
			if pixels[i] = pixels[3*i]; pixels[3*i+1] != pixels[i] || pixels[3*i+2] != pixels[i] {
				return errNarrow
			}
		}
		copy(b.pixels[row*width:][:width], pixels)
		return err
	})
}

// tolerate drops the row of an image that can't be used, so that all such are reported together.
func (r *reader) tolerate(b *block, row int, place string, err error) error {
	if err == nil || errors.Is(err, errNarrow) || r.ctx.Err() != nil {
		return cmp.Or(err, r.ctx.Err())
	}
	if pathErr := (*fs.PathError)(nil); errors.As(err, &pathErr) {
		err = pathErr.Err
	}
	b.bad = append(b.bad, fmt.Sprintf("%s: %v", place, err))
	return b.name(row, "")
}
