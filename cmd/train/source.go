package main

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"sync"
	"time"

	"github.com/spf13/cobra"

	"github.com/kiln/kiln/mnist"
	"github.com/kiln/kiln/train/data"
	"github.com/kiln/kiln/train/model"
	"github.com/kiln/kiln/train/read"
)

const builtIn = "mnist"

// source is the flags that say what to read and how. A checkpoint keeps it as JSON.
type source struct {
	Data       string   `json:"data"`
	Test       string   `json:"test,omitempty"`
	Validation string   `json:"validation,omitempty"`
	Label      string   `json:"label,omitempty"`
	Ignore     []string `json:"ignore,omitempty"`
	Labels     string   `json:"labels,omitempty"`
	TestLabels string   `json:"test_labels,omitempty"`
	ImageSize  string   `json:"image_size,omitempty"`
	SkipBad    bool     `json:"skip_bad,omitempty"`

	// Encoded is set if the data is read with the encoding of the model that the run started from.
	Encoded bool `json:"encoded,omitempty"`
}

// register adds the flags for data to train on.
func (s *source) register(command *cobra.Command) {
	flags := command.Flags()
	flags.SortFlags = false
	flags.StringVar(&s.Data, "data", builtIn, "mnist, fashion, kmnist, or the `PATH` of a table, an array or a folder")
	flags.StringVar(&s.Test, "test", "", "the `PATH` of a labelled test set, where the data has none")
	flags.StringVar(&s.Validation, "validation", "",
		"`ROWS` to validate on: a count, a fraction or a path; 0 for none (default: a tenth, or a named set's first 5000)")
	s.registerLabels(command)
	flags.StringVar(&s.TestLabels, "test-labels", "", "the `FILE` of labels for a --test in .npy")
	flags.StringSliceVar(&s.Ignore, "ignore", nil, "a table's `COLUMNS` to leave out")
	flags.StringVar(&s.ImageSize, "image-size", "", "the `SIZE` to shrink images to, such as 32 or 48x32 (default: their own, up to 64)")
}

// registerLabelled adds the flags for data to score a model on.
func (s *source) registerLabelled(command *cobra.Command) {
	command.Flags().StringVar(&s.Data, "data", "", "mnist, fashion, kmnist, or a `PATH` (default: the named set that the model trained on)")
	s.registerLabels(command)
}

func (s *source) registerLabels(command *cobra.Command) {
	command.Flags().StringVar(&s.Label, "label", "", "a table's label `COLUMN`")
	command.Flags().StringVar(&s.Labels, "labels", "", "the `FILE` of labels for data in .npy")
	s.registerSkipBad(command)
}

func (s *source) registerSkipBad(command *cobra.Command) {
	command.Flags().BoolVar(&s.SkipBad, "skip-bad", false, "go on without the images that cannot be read")
}

// options reads in the encoding of a model, if one is given.
func (s *source) options(c *console, like *model.Model) read.Options {
	o := read.Options{
		Test: s.Test, Validation: s.Validation, Label: s.Label, Ignore: s.Ignore, Labels: s.Labels, TestLabels: s.TestLabels,
		ImageSize: s.ImageSize, SkipBad: s.SkipBad, Named: mnist.Files, Note: c.note, Progress: c.loading(),
	}
	if like != nil {
		o.Encoding, o.Classes = &like.Encoding, like.Classes
	}
	return o
}

// splits reads data to train on. cardMemory waits for the device, and gives its limit or 0.
func (s *source) splits(ctx context.Context, c *console, like *model.Model, cardMemory func() int64) (data.Splits, error) {
	o := s.options(c, like)
	if s.Data != builtIn { // which is small, and not worth the wait
		o.MemoryLimit = cardMemory()
	}
	return read.Splits(ctx, s.Data, o)
}

// labelled reads data to score a model on.
func (s *source) labelled(ctx context.Context, c *console, m *model.Model) (*data.Dataset, error) {
	if s.Data == "" {
		s.Data = m.Dataset
		if s.Data == "" {
			return nil, usageErrorf("the model was trained on your own data: name labelled rows to score it on with --data")
		}
	}
	return read.Labelled(ctx, s.Data, s.options(c, m))
}

// pathFlag is a flag that may name a file.
type pathFlag struct {
	flag  string
	value *string
}

func (s *source) paths() []pathFlag {
	return []pathFlag{{"data", &s.Data}, {"test", &s.Test}, {"validation", &s.Validation}, {"labels", &s.Labels}, {"test-labels", &s.TestLabels}}
}

// absolute makes the paths good from any folder. Names, counts and fractions stay as they are.
func (s source) absolute(named bool) source {
	for _, p := range s.paths() {
		if _, err := strconv.ParseFloat(*p.value, 64); p.flag == "validation" && err == nil || p.flag == "data" && named {
			continue
		}
		if _, err := os.Stat(*p.value); err == nil {
			*p.value, _ = filepath.Abs(*p.value)
		}
	}
	return s
}

// loading shows the progress of a read that takes long enough to wonder about.
func (c *console) loading() func(what string, done, total int64) {
	var lock sync.Mutex
	pause := 200 * time.Millisecond
	if c.columns == nil {
		pause = 2 * time.Second
	}
	next := time.Now().Add(pause)
	return func(what string, done, total int64) {
		lock.Lock()
		defer lock.Unlock()
		if time.Now().Before(next) || total <= 0 {
			return
		}
		next = time.Now().Add(pause)
		share := min(float64(done)/float64(total), 1)
		if text := fmt.Sprintf("%3.0f%% %s", 100*share, printable(what)); c.columns == nil {
			c.note(text)
		} else {
			c.showStatus(bar(share, 30) + " " + text)
		}
	}
}
