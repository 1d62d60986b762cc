// Package photo finds and decodes image files.
package photo

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"image"
	_ "image/gif" // registers its format, as do the next two
	_ "image/jpeg"
	_ "image/png"
	"io"

	"github.com/bep/imagemeta"
	_ "golang.org/x/image/bmp" // likewise
	_ "golang.org/x/image/webp"
	"golang.org/x/sync/semaphore"

	"github.com/kiln/kiln/train/internal/memory"
	"github.com/kiln/kiln/train/internal/picture"
)

const (
	maxPixels = 256_000_000 // above any camera's
	maxSide   = 1 << 16

	// pixelsAtOnce bounds the full-size images in memory, whatever the number of cores.
	pixelsAtOnce = 64_000_000
)

var room = semaphore.NewWeighted(pixelsAtOnce)

// Size gives an image's upright width and height, from its header.
func Size(file io.ReadSeeker) (image.Point, error) {
	stored, turned, err := readHeader(file)
	return turned.Swap(stored), err
}

// Use decodes an image, turned as its EXIF data says, and lends it to use.
func Use(ctx context.Context, file io.ReadSeeker, use func(image.Image) error) error {
	size, turned, err := readHeader(file)
	if err != nil {
		return err
	}
	pixels := int64(size.X) * int64(size.Y)
	if err := room.Acquire(ctx, min(pixels, pixelsAtOnce)); err != nil {
		return err
	}
	defer room.Release(min(pixels, pixelsAtOnce))
	if pixels > 1<<22 {
		if err := memory.Check(fmt.Sprintf("an image of %d×%d", size.X, size.Y), 8*pixels); err != nil {
			return err
		}
	}
	if turned.Stored, _, err = image.Decode(file); err != nil {
		return fmt.Errorf("it is cut off or damaged: %w", err)
	}
	if turned.Stored.Bounds().Empty() {
		return errors.New("it has no pixels")
	}
	return use(turned)
}

var metadataFormats = map[string]imagemeta.ImageFormat{"jpeg": imagemeta.JPEG, "png": imagemeta.PNG, "webp": imagemeta.WebP}

// readHeader leaves the file at its start.
func readHeader(file io.ReadSeeker) (stored image.Point, turned picture.Turned, err error) {
	buffered := bufio.NewReader(file)
	start, _ := buffered.Peek(16)
	if bytes.Contains(start, []byte("ftyp")) {
		return stored, turned, errors.New("HEIC and AVIF can't be read: save it as JPEG or PNG")
	}
	config, format, err := image.DecodeConfig(buffered)
	switch {
	case errors.Is(err, image.ErrFormat):
		return stored, turned, errors.New("it is not a PNG, JPEG, WebP, GIF or BMP image")
	case err != nil:
		return stored, turned, fmt.Errorf("it is cut off or damaged: %w", err)
	case config.Width > maxSide || config.Height > maxSide || int64(config.Width)*int64(config.Height) > maxPixels:
		return stored, turned, fmt.Errorf("it is %d×%d pixels, and the limits are %d megapixels and %d a side", config.Width, config.Height, maxPixels/1_000_000, maxSide)
	}

	if known, ok := metadataFormats[format]; ok {
		if _, err := file.Seek(0, io.SeekStart); err != nil {
			return stored, turned, err
		}
		// Viewers show an image with damaged metadata as it is stored, and so does this.
		_, _ = imagemeta.Decode(imagemeta.Options{
			R: file, ImageFormat: known, Sources: imagemeta.EXIF,
			ShouldHandleTag: func(tag imagemeta.TagInfo) bool { return tag.Tag == "Orientation" && tag.Namespace == "IFD0" },
			HandleTag: func(tag imagemeta.TagInfo) error {
				if _, err := fmt.Sscan(fmt.Sprint(tag.Value), &turned.Orientation); err != nil || turned.Orientation > 8 {
					turned.Orientation = 1
				}
				return imagemeta.ErrStopWalking
			},
		})
	}
	_, err = file.Seek(0, io.SeekStart)
	return image.Pt(config.Width, config.Height), turned, err
}
