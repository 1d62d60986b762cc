package read

import (
	"fmt"
	"hash/crc32"
	"image"
	"image/color"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestAFolderOfImages(t *testing.T) {
	dot := func(v byte) string { return pngFile(flat(2, 1, v)) }
	files{
		"z/pets/Train/cat/a.png": dot(1), "z/pets/Train/cat/more/b.PNG": dot(2), "z/pets/Train/dog/bare": dot(3),
		"z/pets/Train/cat/.DS_Store": "", "z/__MACOSX/pets/._a.png": "", "z/pets/Train/dog/notes.txt": "",
		"z/pets/val/dog/a.png": dot(4), "z/pets/test/dog/a.png": dot(5), "z/pets/test/unsorted.png": dot(6),
	}.write(t)
	_ = os.Symlink("..", "z/pets/Train/cat/more/loop") // where links are allowed
	var notes string
	splits, err := Splits(t.Context(), "z", Options{Note: func(text string) { notes += text }})
	require.NoError(t, err)
	assert.True(t, splits.Photos)
	assert.Equal(t, []int{1, 2, 1}, splits.Train.Encoding.Shape)
	assert.Equal(t, []byte{1, 1, 2, 2, 3, 3}, splits.Train.Pixels)
	assert.Equal(t, []int32{0, 0, 1}, splits.Train.Labels)
	assert.Equal(t, []byte{4, 4}, splits.Validation.Pixels)
	assert.Equal(t, []int32{1}, splits.Test.Labels)
	assert.Contains(t, notes, "skipped 2 hidden files and 1 non-image file")
	assert.Contains(t, notes, "skipped 1 image outside any class's folder")
}

func TestImageSizeAndColour(t *testing.T) {
	red := image.NewRGBA(image.Rect(0, 0, 1, 1))
	red.Set(0, 0, color.RGBA{R: 255, A: 255})
	files{
		"d/bus/a.png": pngFile(flat(100, 80, 9)), "d/train/b.jpg": jpegFile(flat(70, 90, 50), 1), "red.png": pngFile(red),
	}.write(t)
	splits, _ := load(t, "d", Options{})
	assert.Equal(t, []string{"bus", "train"}, splits.Train.Classes)
	assert.Equal(t, []int{64, 64, 1}, splits.Train.Encoding.Shape)

	require.NoError(t, os.Rename("red.png", "d/train/c.png"))
	splits, _ = load(t, "d", Options{ImageSize: "2x1"})
	assert.Equal(t, []int{1, 2, 3}, splits.Train.Encoding.Shape)
	assert.Equal(t, []byte{9, 9, 9, 9, 9, 9, 50, 50, 50, 50, 50, 50, 255, 0, 0, 255, 0, 0}, splits.Train.Pixels)
	assert.ErrorAs(t, failure(t, "d", Options{ImageSize: "large"}), new(*UsageError))
}

func TestImagesAreTurnedAsEXIFSays(t *testing.T) {
	lightLeft := flat(32, 16, 0)
	for i := range lightLeft.Pix {
		lightLeft.Pix[i] = byte(200 * (1 - i%32/16))
	}
	files{"d/a/1.jpg": jpegFile(lightLeft, 6), "d/b/1.jpg": jpegFile(lightLeft, 8)}.write(t)
	splits, _ := load(t, "d", Options{})
	assert.Equal(t, []int{32, 16, 1}, splits.Train.Encoding.Shape)
	splits, _ = load(t, "d", Options{ImageSize: "1x2"})
	assert.InDeltaSlice(t, []byte{200, 0, 0, 200}, splits.Train.Pixels, 2)
}

func TestBadImagesAreListedTogether(t *testing.T) {
	sound := pngFile(flat(2, 2, 7))
	header := "IHDR" + big([]uint32{40_000, 40_000}) + "\x08\x00\x00\x00\x00"
	files{
		"d/a/1.png": sound, "d/all bad/2.heic": "\x00\x00\x00\x18ftypheic", "d/a/3.png": sound[:len(sound)-20], "d/b/4.jpg": "<html>",
		"d/b/5.png": sound[:12] + header + big(crc32.ChecksumIEEE([]byte(header))), "d/b/6.png": pngFile(flat(2, 2, 8)),
	}.write(t)
	message := filepath.ToSlash(failure(t, "d", Options{}).Error())
	for _, want := range []string{"4 images can't be used", "--skip-bad", "d/all bad/2.heic: HEIC", "d/a/3.png: it is cut off", "d/b/4.jpg: it is not", "d/b/5.png: it is 40000×40000"} {
		assert.Contains(t, message, want)
	}
	splits, notes := load(t, "d", Options{SkipBad: true})
	assert.Equal(t, []byte{7, 7, 7, 7, 8, 8, 8, 8}, splits.Train.Pixels)
	assert.Equal(t, []string{"a", "b"}, splits.Train.Classes)
	assert.Equal(t, []int32{0, 1}, splits.Train.Labels)
	assert.Contains(t, notes, "skipped 4 images")

	got, err := classify(t, modelOf(splits), "d")
	require.ErrorContains(t, err, "4 images can't be used")
	assert.Equal(t, []string{filepath.FromSlash("d/a/1.png"), filepath.FromSlash("d/b/6.png")}, got.Names)
	assert.Len(t, got.Rows, 8)
}

func TestFoldersThatAreNoDataSets(t *testing.T) {
	files{
		"loose/1.png": pngFile(flat(1, 1, 0)), "one/cat/1.png": pngFile(flat(1, 1, 0)), "kaggle/train.csv": people,
		"parts/train/1.png": "", "parts/test/1.png": "",
	}.write(t)
	for path, want := range map[string]string{
		"parts": "one sub-folder for each class", "loose": "one sub-folder for each class", "one": "at least two classes", "kaggle": `"train.csv"`, "loose/1.png": "is one image", "absent": "absent: file does not exist",
	} {
		assert.ErrorContains(t, failure(t, path, Options{}), want)
	}
}

func TestImagesToClassifyKeepTheirOrder(t *testing.T) {
	set, want := files{"d/a/0.png": pngFile(flat(1, 1, 0)), "d/b/0.png": pngFile(flat(1, 1, 0))}, Batch{}
	for i := 255; i > 0; i-- {
		name := fmt.Sprint(i, []string{".png", ""}[i%50/49])
		set[name] = pngFile(flat(1+i%5*20, 3, byte(i)))
		want.Names, want.Rows = append(want.Names, name), append(want.Rows, float32(i)/255)
	}
	set.write(t)
	splits, _ := load(t, "d", Options{})
	options := modelOf(splits)
	options.Stdin = strings.NewReader(pngFile(flat(4, 4, 51)))
	got, err := classify(t, options, append(want.Names[:255:255], "-")...)
	require.NoError(t, err)
	assert.Equal(t, append(want.Names, "-"), got.Names)
	assert.InDeltaSlice(t, append(want.Rows, 0.2), got.Rows, 1e-6)
}
