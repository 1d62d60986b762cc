package report

import (
	"bytes"
	"encoding/base64"
	"html/template"
	"image"
	"image/color"
	"image/png"
	"slices"

	"github.com/kiln/kiln/train/data"
	"github.com/kiln/kiln/train/model"
)

type picture struct {
	Caption string
	Source  template.URL
}

// draw makes a data URL of an image of the given shape.
func draw(shape []int, colour func(pixel int) color.NRGBA) (template.URL, error) {
	img := image.NewNRGBA(image.Rect(0, 0, shape[1], shape[0]))
	for i := range shape[0] * shape[1] {
		img.SetNRGBA(i%shape[1], i/shape[1], colour(i))
	}
	var file bytes.Buffer
	err := encoder.Encode(&file, img)
	return template.URL("data:image/png;base64," + base64.StdEncoding.EncodeToString(file.Bytes())), err
}

// encoder does not compress: setting a compressor up takes longer than the rest of a report.
var encoder = png.Encoder{CompressionLevel: png.NoCompression}

// rowPicture draws one image of a data set. Floats are stretched from black to white.
func rowPicture(rows *data.Dataset, i int) (template.URL, error) {
	one, channels := rows.Slice(i, i+1), rows.Encoding.Shape[2]
	values := one.Pixels
	if values == nil {
		low, high := slices.Min(one.Features), slices.Max(one.Features)
		for _, v := range one.Features {
			values = append(values, byte(255*(v-low)/max(high-low, 1e-30)))
		}
	}
	return draw(rows.Encoding.Shape, func(pixel int) color.NRGBA {
		v := values[pixel*channels:]
		if channels < 3 {
			return color.NRGBA{v[0], v[0], v[0], 255}
		}
		return color.NRGBA{v[0], v[1], v[2], 255}
	})
}

// weightPictures draws a linear model's weights for each class, summed over the channels: blue where a
// bright pixel speaks for the class, and red where it speaks against.
func weightPictures(m *model.Model, stages model.Stages) (pictures []picture, err error) {
	last := stages[len(stages)-1]
	if len(stages.Parameters()) > 2 || len(last.In) != 3 {
		return nil, nil
	}
	weights, err := m.Values(last.Weight)
	if err != nil {
		return nil, err
	}
	pixels := last.In[0] * last.In[1]
	for output := range min(last.Size, maxWeights) {
		sums := make([]float32, pixels)
		for i, w := range weights[output*last.In.Len():][:last.In.Len()] {
			sums[i%pixels] += w
		}
		largest := max(slices.Max(sums), -slices.Min(sums), 1e-30)
		source, err := draw(last.In, func(pixel int) color.NRGBA {
			if w := sums[pixel] / largest; w < 0 {
				return color.NRGBA{200, 40, 30, byte(-255 * w)}
			}
			return color.NRGBA{20, 90, 210, byte(255 * sums[pixel] / largest)}
		})
		if err != nil {
			return nil, err
		}
		pictures = append(pictures, picture{m.Classes[len(m.Classes)-last.Size+output], source})
	}
	return pictures, nil
}
