package train

import (
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/kiln/kiln/device/cpu/vector"
	"github.com/kiln/kiln/train/graph"
	"github.com/kiln/kiln/train/internal/parallel"
)

// laneFloats bounds the activations of the lanes that one call keeps busy. The device shares its other cores among them.
const laneFloats = 32 << 20

// lane is a compiled program with room for its rows, used by one call at a time.
type lane struct {
	program             *graph.Program
	size                int
	rows, probabilities []float32
}

// predict takes rows through as many lanes as they fill.
func (p *Predictor) predict(probabilities, rows []float32, encoded bool) error {
	width, classes := p.encoding.Width(), len(p.classes)
	if len(rows)%width != 0 {
		return fmt.Errorf("the input has %d values, and the model takes rows of %d", len(rows), width)
	}
	if count := len(rows) / width; len(probabilities) != count*classes {
		return fmt.Errorf("%d rows have %d probabilities, and there is room for %d", count, count*classes, len(probabilities))
	}
	count, largest := len(rows)/width, p.sizes[len(p.sizes)-1]
	workers := min(p.workers, count/largest)
	if workers < 2 {
		return p.predictSpan(probabilities, rows, encoded, 0, count)
	}
	return p.predictTogether(probabilities, rows, encoded, workers)
}

// predictTogether shares whole lanes of rows among goroutines, since encoding may cost as much as the model.
func (p *Predictor) predictTogether(probabilities, rows []float32, encoded bool, workers int) error {
	count, largest := len(rows)/p.encoding.Width(), p.sizes[len(p.sizes)-1]
	share := largest * ceilDiv(ceilDiv(count, largest), workers)
	return parallel.Each(workers, func(w int) error {
		return p.predictSpan(probabilities, rows, encoded, w*share, min((w+1)*share, count))
	})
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

// encode scales the rows in vectors, which is all that finite values need. The encoding itself takes the
// other rows: it fills in a missing number, or says what is wrong.
func (p *Predictor) encode(dst, rows []float32) (bad int, err error) {
	e, width := &p.encoding, p.encoding.Width()
	scale, shift := float32(1), float32(0)
	if e.Pixels {
		scale, shift = e.PixelScale()
	}
	vector.Scale(dst, rows, scale, shift)
	if e.Mean != nil {
		vector.Rescale(dst, dst[:len(rows)], e.Mean, p.reciprocals)
	}
	if vector.Finite(dst[:len(rows)]) {
		return 0, nil
	}
	for i := range len(rows) / width {
		if row := dst[i*width:][:width]; !vector.Finite(row) {
			if err := e.Encode(row, rows[i*width:][:width]); err != nil {
				return i, err
			}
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
