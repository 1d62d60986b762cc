package train

import (
	"cmp"
	"fmt"
	"image"
	"slices"
	"sync"

	"gorgonia.org/tensor"

	"github.com/kiln/kiln/train/data"
	"github.com/kiln/kiln/train/graph"
	"github.com/kiln/kiln/train/internal/tensors"
	"github.com/kiln/kiln/train/model"
)

// Predictor answers with a trained model. Any number of goroutines may use it at once.
//
// A row is given as the user holds it: raw features, or an image's pixels from 0 to 255 in the order
// row, column, channel. The model's own scaling is applied here.
type Predictor struct {
	job         *job
	encoding    data.Encoding
	reciprocals []float64 // of its deviations
	classes     []string

	input, output *graph.Node
	sizes         []int // the batch sizes that it compiles for, rising
	workers       int   // the most lanes that one call keeps busy

	inUse sync.RWMutex // held for reading with each lane, so that Close waits
	lock  sync.Mutex
	idle  map[int][]*lane // by batch size; nil once closed
}

// Answer is the likeliest class of one input.
type Answer struct {
	Class       string
	Probability float32
}

// RowError is a row that could not be classified.
type RowError struct {
	Row int // counting from 0
	Err error
}

func (e RowError) Error() string { return fmt.Sprintf("row %d: %v", e.Row+1, e.Err) }

func (e RowError) Unwrap() error { return e.Err }

// LoadPredictor reads a model from a file or a run's folder, to predict on the CPU.
func LoadPredictor(path string) (*Predictor, error) {
	m, err := model.Load(path)
	if err != nil {
		return nil, err
	}
	return NewPredictor(m, Options{})
}

// NewPredictor readies a model. Of the options it heeds Device, which here is the CPU unless set, and Unfused.
func NewPredictor(m *model.Model, options Options) (*Predictor, error) {
	stages, err := trained(m)
	if err != nil {
		return nil, err
	}
	j, err := newJob(options, "cpu", 8*int64(stages.Count()))
	if err != nil {
		return nil, err
	}
	n, err := frozenNet(m)
	if err != nil {
		j.close()
		return nil, err
	}
	p := &Predictor{job: j, encoding: m.Encoding, classes: slices.Clone(m.Classes), idle: map[int][]*lane{}}
	for _, deviation := range m.Encoding.Deviation {
		p.reciprocals = append(p.reciprocals, 1/deviation)
	}
	p.input = graph.Placeholder("rows", append([]int{graph.Open}, m.Encoding.Shape...)...)
	p.output = n.probabilities(n.logits(p.input, nil))
	for size, most := 1, chunkRows(n, j.info.OnHost()); size <= most; size *= 2 {
		p.sizes = append(p.sizes, size)
	}
	p.workers = min(cmp.Or(j.info.Threads, 2), max(2, laneFloats/(p.sizes[len(p.sizes)-1]*rowFloats(stages, 1))))
	return p, nil
}

// Classes names the classes, in the order of their probabilities.
func (p *Predictor) Classes() []string { return slices.Clone(p.classes) }

// Columns names the cells that [Predictor.ClassifyCells] takes, in order. A column that holds a list is
// named once for each of its numbers. It is nil unless the model was trained on a table's features.
func (p *Predictor) Columns() (names []string) {
	for _, c := range p.encoding.Columns {
		if !p.encoding.Image() {
			names = append(names, slices.Repeat([]string{c.Name}, c.Inputs())...)
		}
	}
	return names
}

// Classify gives one row's likeliest class. After the first call it allocates nothing.
func (p *Predictor) Classify(row []float32) (Answer, error) {
	return p.classify(func(dst []float32) error { return p.encoding.Encode(dst, row) })
}

// ClassifyCells gives the likeliest class of a table's row, from the text of its [Predictor.Columns].
func (p *Predictor) ClassifyCells(cells []string) (Answer, error) {
	return p.classify(func(dst []float32) error { return p.encoding.EncodeCells(dst, cells) })
}

// ClassifyImage gives an image's likeliest class. The image may be of any size: it is fitted as the
// model's encoding says.
func (p *Predictor) ClassifyImage(img image.Image) (Answer, error) {
	return p.classify(func(dst []float32) error { return p.encoding.EncodeImage(dst, img) })
}

func (p *Predictor) classify(encode func(dst []float32) error) (Answer, error) {
	l, err := p.take(1)
	if err != nil {
		return Answer{}, err
	}
	defer p.put(l)
	if err := encode(l.rows); err != nil {
		return Answer{}, err
	}
	if err := p.run(l, l.probabilities, l.rows); err != nil {
		return Answer{}, err
	}
	class, probability := likeliest(l.probabilities)
	return Answer{p.classes[class], probability}, nil
}

// Predict takes any number of rows, one after another, and fills probabilities with each one's
// probability of each class. For a few rows it allocates nothing after the first call.
func (p *Predictor) Predict(probabilities, rows []float32) error {
	return p.predict(probabilities, rows, false)
}

// PredictEncoded is [Predictor.Predict] for rows that the model's [data.Encoding] has already encoded,
// from a table's cells or an image, say.
func (p *Predictor) PredictEncoded(probabilities, rows []float32) error {
	return p.predict(probabilities, rows, true)
}

// PredictTensor gives the probabilities, [rows, classes], of a tensor that holds one row or many.
func (p *Predictor) PredictTensor(rows tensor.Tensor) (*tensor.Dense, error) {
	values, err := tensors.View(rows)
	if err != nil {
		return nil, err
	}
	if shape := rows.Shape(); !p.takes(shape) && !p.takes(shape[min(1, len(shape)):]) {
		return nil, fmt.Errorf("the tensor is %v, and the model takes rows of %v", model.Dims(shape), model.Dims(p.encoding.Shape))
	}
	count := len(values) / p.encoding.Width()
	probabilities := make([]float32, count*len(p.classes))
	if err := p.Predict(probabilities, values); err != nil {
		return nil, err
	}
	return tensor.New(tensor.WithShape(count, len(p.classes)), tensor.WithBacking(probabilities)), nil
}

// takes reports whether a shape is that of one row: the model's own or flat, ones aside.
func (p *Predictor) takes(shape []int) bool {
	squeezed := func(s []int) []int { return slices.DeleteFunc(slices.Clone(s), func(d int) bool { return d == 1 }) }
	return slices.Equal(squeezed(shape), squeezed(p.encoding.Shape)) || slices.Equal(shape, []int{p.encoding.Width()})
}

// Close waits for the work under way and releases the predictor's memory. Later calls get an error.
func (p *Predictor) Close() error {
	p.inUse.Lock()
	defer p.inUse.Unlock()
	for _, lanes := range p.idle {
		for _, l := range lanes {
			l.program.Close()
		}
	}
	p.idle = nil
	return p.job.close()
}
