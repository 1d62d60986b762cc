package main

import (
	"context"
	"fmt"
	"path/filepath"
	"runtime"
	"strconv"
	"time"

	"github.com/kiln/kiln/mnist"
	"github.com/kiln/kiln/train"
	"github.com/kiln/kiln/train/data"
	"github.com/kiln/kiln/train/graph"
	"github.com/kiln/kiln/train/model"
	"github.com/kiln/kiln/train/onnx"
	"github.com/kiln/kiln/train/report"
)

// length is how long a feature is repeated for, as in features.py.
const length = 100 * time.Millisecond

// subject is a trained model, and the rows to use it on.
type subject struct {
	folder string
	model  *model.Model
	digits data.Splits
	rows   int
}

// use is one use of a feature, with all that it needs made ready. The process ends after one feature,
// so what is made ready is not closed.
type use func() error

var features = map[string]func(subject) (use, error){
	"predict":  subject.predict,
	"evaluate": subject.eval,
	"save":     subject.save,
	"load":     subject.load,
	"export":   subject.export,
	"report":   subject.report,
	"session":  subject.session,
}

type cost struct {
	Seconds     float64 `json:"seconds"`
	Allocations uint64  `json:"allocations"`
}

func timeFeature(name, folder, rows string) (c cost, err error) {
	s, prepare := subject{folder: folder}, features[name]
	if prepare == nil {
		return c, fmt.Errorf("there is no feature %q", name)
	}
	if s.rows, err = strconv.Atoi(rows); err != nil {
		return c, err
	}
	if s.model, err = model.Load(folder); err != nil {
		return c, err
	}
	if s.digits, err = mnist.Load(); err != nil {
		return c, err
	}
	once, err := prepare(s)
	if err != nil {
		return c, err
	}
	return measure(once)
}

// measure warms the process up first, as the rivals' earlier rounds do theirs.
func measure(once use) (cost, error) {
	if _, _, err := repeat(once); err != nil {
		return cost{}, err
	}
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	uses, took, err := repeat(once)
	runtime.ReadMemStats(&after)
	return cost{took.Seconds() / float64(uses), (after.Mallocs - before.Mallocs) / uint64(uses)}, err
}

// repeat reads the clock seldom enough not to slow a short use.
func repeat(once use) (uses int, took time.Duration, err error) {
	for start := time.Now(); took < length && err == nil; took = time.Since(start) {
		for left := uses/4 + 1; left > 0 && err == nil; left-- {
			uses, err = uses+1, once()
		}
	}
	return uses, took, err
}

// predict takes the test images, wrapping round.
func (s subject) predict() (use, error) {
	pixels := s.digits.Test.Pixels
	rows, probabilities := make([]float32, s.rows*s.model.Encoding.Width()), make([]float32, s.rows*len(s.model.Classes))
	for i := range rows {
		rows[i] = float32(pixels[i%len(pixels)])
	}
	p, err := train.NewPredictor(s.model, train.Options{})
	return func() error { return p.Predict(probabilities, rows) }, err
}

func (s subject) evaluate() (*model.Evaluation, error) {
	return train.Evaluate(context.Background(), s.model, s.digits.Test, train.Options{})
}

func (s subject) eval() (use, error) {
	return func() error {
		_, err := s.evaluate()
		return err
	}, nil
}

func (s subject) save() (use, error) {
	return func() error { return s.model.Save(filepath.Join(s.folder, "saved.safetensors")) }, nil
}

// load goes as far as the first answer, since a predictor compiles when it is first asked.
func (s subject) load() (use, error) {
	row := make([]float32, s.model.Encoding.Width())
	return func() error {
		p, err := train.LoadPredictor(s.folder)
		if err != nil {
			return err
		}
		defer p.Close()
		_, err = p.Classify(row)
		return err
	}, nil
}

func (s subject) export() (use, error) {
	return func() error { return onnx.Save(filepath.Join(s.folder, "exported.onnx"), s.model) }, nil
}

// report draws a short run of the model's layers, since a model's file holds no history.
func (s subject) report() (use, error) {
	run, err := train.Fit(context.Background(), s.digits, train.Recipe{Init: s.model, Steps: 20}, train.Options{EvalEvery: 5})
	if err != nil {
		return nil, err
	}
	page := report.Run{Model: run.Model, History: run.History, Evaluation: run.Test, On: "test", Rows: s.digits.Test}
	return func() error { return report.Save(filepath.Join(s.folder, "drawn.html"), page) }, nil
}

// session is a step of the softmax tutorial, with its batch picked and fed from the host.
func (s subject) session() (use, error) {
	dev, err := train.Open("cpu", train.OpenOptions{})
	if err != nil {
		return nil, err
	}
	x, wanted := graph.Placeholder("x", graph.Open, 784), graph.Placeholder("wanted", graph.Open, 10)
	y := graph.Softmax(graph.Add(graph.MatMul(x, graph.Zeros("w", 784, 10)), graph.Zeros("b", 10)))
	step := graph.GradientDescent(0.5).Minimize(graph.Mean(graph.Neg(graph.Sum(graph.Mul(wanted, graph.Log(y)), 1))))
	session, batches := graph.NewSession(dev), s.digits.Train.Batches(1)
	return func() error {
		images, labels := batches.Next(s.rows)
		_, err := session.Run(graph.Feeds{x: images, wanted: labels}, step)
		return err
	}, nil
}
