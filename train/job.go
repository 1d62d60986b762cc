package train

import (
	"errors"
	"fmt"
	"sync"

	"github.com/kiln/kiln/device"
	"github.com/kiln/kiln/train/data"
	"github.com/kiln/kiln/train/graph"
	"github.com/kiln/kiln/train/internal/memory"
	"github.com/kiln/kiln/train/model"
)

// job is a device with some data sets on it, for any number of models to share.
type job struct {
	info     device.Info
	session  *graph.Session
	resident map[*data.Dataset]resident
	opened   []device.Device // those that are the job's to close
}

// resident is a data set as nodes of a graph. It goes to the device when it is first used.
type resident struct {
	*data.Dataset
	rows, labels *graph.Node
	centre       func() *data.Centre // measured once, however many models ask
}

// newJob finds room for the data sets, some of which may be nil, and for workBytes more. Unless the
// options give a device, it opens the usual one.
func newJob(options Options, usual string, workBytes int64, sets ...*data.Dataset) (*job, error) {
	j, dev := &job{resident: map[*data.Dataset]resident{}}, options.Device
	if dev == nil {
		var err error
		if dev, err = Open(usual, OpenOptions{Note: options.Note}); err != nil {
			return nil, err
		}
		j.opened = append(j.opened, dev)
	}
	var dataBytes int64
	for _, d := range sets {
		if d == nil {
			continue
		}
		shape := append([]int{d.Len()}, d.Encoding.Shape...)
		rows := graph.Data(d.Features, shape...)
		if d.Pixels != nil {
			rows = graph.Data(d.Pixels, shape...)
		}
		j.resident[d], dataBytes = resident{d, rows, graph.Labels(d.Labels), sync.OnceValue(d.Centre)}, dataBytes+d.Size()
	}
	placed, err := place(dev, dataBytes, workBytes)
	j.info = placed.Info()
	if j.info.ID != dev.Info().ID {
		j.opened = append(j.opened, placed)
	}
	j.session = graph.NewSession(placed)
	j.session.Unfused = options.Unfused
	if err != nil {
		j.close()
		return nil, err
	}
	return j, nil
}

func (j *job) close() (err error) {
	j.session.Close()
	for _, dev := range j.opened {
		err = errors.Join(err, dev.Close())
	}
	j.opened = nil
	return err
}

func (j *job) describe() string { return j.info.ID + ", " + j.info.Name }

// sideBySide is how many plans to run at once, each of which takes some working memory.
func (j *job) sideBySide(workBytes int64, splits data.Splits) int {
	most, room := j.info.Threads, memory.Available()
	if !j.info.OnHost() {
		most, room = cardStreams, j.info.FreeMemory-splits.Train.Size()-splits.Validation.Size()-splits.Test.Size()
		workBytes += 4 * cardChunkFloats
	}
	return int(max(1, min(int64(most), room/workBytes)))
}

// batch is a step's rows as a model of the given encoding sees them, and their labels.
func (r resident) batch(b graph.Batches, encoding *data.Encoding) (x, labels *graph.Node) {
	if r.Pixels == nil {
		return b.Of(r.rows), b.Of(r.labels)
	}
	scale, shift := encoding.PixelScale()
	return b.Scaled(r.rows, scale, shift), b.Of(r.labels)
}

// workBytes bounds the memory for training some models side by side: their weights, gradients, optimizer
// state and copies, and a batch's activations with their gradients.
func workBytes(stages model.Stages, models, batch int) int64 {
	return 4 * (6*int64(stages.Count())*int64(models) + 2*int64(batch)*int64(rowFloats(stages, models)))
}

func checkSplits(s data.Splits) error {
	if s.Train.Len() == 0 {
		return errors.New("there are no training rows")
	}
	like := &model.Model{Encoding: s.Train.Encoding, Classes: s.Train.Classes}
	for i, d := range []*data.Dataset{s.Train, s.Validation, s.Test} {
		if d == nil {
			continue
		}
		if err := checkData(d, like); err != nil {
			return fmt.Errorf("the %s set: %w", [...]string{"training", "validation", "test"}[i], err)
		}
	}
	return nil
}
