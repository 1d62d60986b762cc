package train

import (
	"github.com/kiln/kiln/device"
	"github.com/kiln/kiln/train/data"
	"github.com/kiln/kiln/train/graph"
)

// scorer runs a net over a data set in chunks of a fixed size, and keeps its totals on the device.
type scorer struct {
	session                     *graph.Session
	program                     *graph.Program
	step, totals, probabilities *graph.Node
	models, chunk, chunks       int
	known                       int // rows whose class the model has
}

// score is a model's mean loss and its accuracy.
type score struct{ loss, accuracy float64 }

func (j *job) newScorer(n *net, encoding *data.Encoding, rows *data.Dataset, withProbabilities bool) (*scorer, error) {
	s := &scorer{session: j.session, step: graph.Counter(), totals: graph.Totals(n.models), models: n.models}
	s.chunks = ceilDiv(rows.Len(), chunkRows(n, j.info.OnHost()))
	s.chunk = ceilDiv(rows.Len(), s.chunks)
	for _, label := range rows.Labels {
		if label != data.Unseen {
			s.known++
		}
	}
	x, labels := j.resident[rows].batch(graph.Batches{Step: s.step, Size: s.chunk}, encoding)
	logits := n.logits(x, nil)
	tally := graph.Tally{Totals: s.totals, Step: s.step, Limit: rows.Len()}
	fetches := []*graph.Node{tally.Add(graph.Objective{Sigmoid: n.sigmoid}.Loss(logits, labels), graph.Correct(logits, labels))}
	if withProbabilities {
		s.probabilities = n.probabilities(logits)
		fetches = append(fetches, s.probabilities)
	}
	var err error
	s.program, err = j.session.Compile(nil, fetches...)
	return s, err
}

// chunkRows is the most rows to run a net on at once: on the host, few enough to stay near the cache,
// and on a card, enough to fill it. It must not depend on free memory, or the bits would.
func chunkRows(n *net, onHost bool) int {
	rows, floats := 8192, cardChunkFloats
	if onHost {
		rows, floats = 512, 16<<20
		if n.stages.Count()*n.models <= cachedWeights { // so nothing is gained by more rows to a pass over them
			rows = 128
		}
	}
	return max(1, min(rows, floats/rowFloats(n.stages, n.models)))
}

const (
	cardChunkFloats = 64 << 20
	cachedWeights   = 256 << 10
)

func ceilDiv(a, b int) int { return (a + b - 1) / b }

// run scores each of the net's models on all the rows.
func (s *scorer) run() ([]score, error) {
	if err := s.session.Write(s.step, device.Bytes([]int64{0})); err != nil {
		return nil, err
	}
	if err := s.session.Write(s.totals, device.Bytes(make([]device.Totals, s.models))); err != nil {
		return nil, err
	}
	if err := s.program.Run(s.chunks); err != nil {
		return nil, err
	}
	return s.read()
}

// next scores one more chunk, and gives its probabilities.
func (s *scorer) next(probabilities []float32) error {
	if err := s.program.Run(1); err != nil {
		return err
	}
	return s.program.Fetch(s.probabilities, probabilities)
}

func (s *scorer) read() (scores []score, err error) {
	totals, err := s.session.Read(s.totals)
	for _, t := range device.View[device.Totals](totals) {
		scores = append(scores, score{t.Loss / float64(max(s.known, 1)), float64(t.Hits) / float64(t.Rows)})
	}
	return scores, err
}

func (s *scorer) close() {
	s.program.Close()
	s.session.Release(s.step, s.totals)
}
