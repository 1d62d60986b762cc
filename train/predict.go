package train

import (
	"cmp"
	"errors"
	"fmt"
	"image"
	"math"
	"slices"
	"sync"

	"gorgonia.org/tensor"

	"github.com/kiln/kiln/device/cpu/vector"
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
	job      *job
	encoding data.Encoding
	classes  []string

	input, output *graph.Node
	sizes         []int // the batch sizes that it compiles for, rising

	inUse sync.RWMutex // held for reading with each lane, so that Close waits
	lock  sync.Mutex
	idle  map[int][]*lane // by batch size; nil once closed
}

// lane is a compiled program with room for its rows, used by one call at a time.
type lane struct {
	program             *graph.Program
	size                int
	rows, probabilities []float32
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
	p.input = graph.Placeholder("rows", append([]int{graph.Open}, m.Encoding.Shape...)...)
	p.output = n.probabilities(n.logits(p.input, nil))
	for size, most := 1, chunkRows(n, j.info.OnHost()); size <= most; size *= 2 {
		p.sizes = append(p.sizes, size)
	}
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

func (p *Predictor) predict(probabilities, rows []float32, encoded bool) error {
	width, classes := p.encoding.Width(), len(p.classes)
	if len(rows)%width != 0 {
		return fmt.Errorf("the input has %d values, and the model takes rows of %d", len(rows), width)
	}
	if count := len(rows) / width; len(probabilities) != count*classes {
		return fmt.Errorf("%d rows have %d probabilities, and there is room for %d", count, count*classes, len(probabilities))
	}
	count, largest := len(rows)/width, p.sizes[len(p.sizes)-1]
	workers := min(cmp.Or(p.job.info.Threads, 2), count/largest)
	if workers < 2 {
		return p.predictSpan(probabilities, rows, encoded, 0, count)
	}
	return p.predictTogether(probabilities, rows, encoded, workers)
}

// predictTogether shares whole lanes of rows among goroutines, since encoding may cost as much as the model.
func (p *Predictor) predictTogether(probabilities, rows []float32, encoded bool, workers int) error {
	count, largest := len(rows)/p.encoding.Width(), p.sizes[len(p.sizes)-1]
	share, failures := largest*ceilDiv(ceilDiv(count, largest), workers), make([]error, workers)
	var group sync.WaitGroup
	for w := range workers {
		group.Go(func() { failures[w] = p.predictSpan(probabilities, rows, encoded, w*share, min((w+1)*share, count)) })
	}
	group.Wait()
	return cmp.Or(failures...)
}

func (p *Predictor) predictSpan(probabilities, rows []float32, encoded bool, from, to int) error {
	width, classes := p.encoding.Width(), len(p.classes)
	for from < to {
		l, err := p.take(to - from)
		if err != nil {
			return err
		}
		count := min(l.size, to-from)
		bad, err := p.predictIn(l, probabilities[from*classes:][:count*classes], rows[from*width:][:count*width], encoded)
		p.put(l)
		if err != nil {
			return RowError{from + bad, err}
		}
		from += count
	}
	return nil
}

// predictIn does rows that fit in a lane. With an error it gives the row that caused it.
func (p *Predictor) predictIn(l *lane, probabilities, rows []float32, encoded bool) (bad int, err error) {
	if !encoded {
		if bad, err := p.encode(l.rows, rows); err != nil {
			return bad, err
		}
		rows = l.rows[:len(rows)]
	}
	if err := p.run(l, probabilities, rows); err != nil {
		return max(slices.IndexFunc(probabilities, isNaN), 0) / len(p.classes), err
	}
	return 0, nil
}

// encode scales pixels all at once. It takes other rows one by one, and so finds a bad one.
func (p *Predictor) encode(dst, rows []float32) (bad int, err error) {
	width := p.encoding.Width()
	if scale, shift := p.encoding.PixelScale(); p.encoding.Pixels {
		if vector.Scale(dst, rows, scale, shift); vector.Finite(dst[:len(rows)]) {
			return 0, nil
		}
	}
	for i := range len(rows) / width {
		if err := p.encoding.Encode(dst[i*width:][:width], rows[i*width:][:width]); err != nil {
			return i, err
		}
	}
	return 0, nil
}

func isNaN(x float32) bool { return math.IsNaN(float64(x)) }

func (p *Predictor) run(l *lane, probabilities, rows []float32) error {
	if err := l.program.Feed(p.input, rows); err != nil {
		return err
	}
	if err := l.program.Run(1); err != nil {
		return err
	}
	if err := l.program.Fetch(p.output, probabilities); err != nil {
		return err
	}
	if !vector.Finite(probabilities) {
		return errors.New("its values are too large for the model, whose output is not finite")
	}
	return nil
}

// take returns the smallest lane that holds some rows, or else the largest.
func (p *Predictor) take(rows int) (l *lane, err error) {
	i, _ := slices.BinarySearch(p.sizes, rows)
	p.inUse.RLock()
	if l, err = p.findOrCompile(p.sizes[min(i, len(p.sizes)-1)]); err != nil {
		p.inUse.RUnlock()
	}
	return l, err
}

func (p *Predictor) findOrCompile(size int) (*lane, error) {
	p.lock.Lock()
	defer p.lock.Unlock()
	if p.idle == nil {
		return nil, errors.New("the predictor is closed")
	}
	if idle := p.idle[size]; len(idle) > 0 {
		p.idle[size] = idle[:len(idle)-1]
		return idle[len(idle)-1], nil
	}
	shape := append(graph.Shape{size}, p.encoding.Shape...)
	program, err := p.job.session.Compile(map[*graph.Node]graph.Shape{p.input: shape}, p.output)
	if err != nil {
		return nil, err
	}
	return &lane{program, size, make([]float32, size*p.encoding.Width()), make([]float32, size*len(p.classes))}, nil
}

func (p *Predictor) put(l *lane) {
	defer p.inUse.RUnlock()
	p.lock.Lock()
	defer p.lock.Unlock()
	p.idle[l.size] = append(p.idle[l.size], l)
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
