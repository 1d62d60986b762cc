package model

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"strconv"

	"gorgonia.org/tensor"

	"github.com/kiln/kiln/train/internal/atomicfile"
)

// The names of a run's files within its folder.
const (
	FileName       = "model.safetensors"
	CheckpointName = "checkpoint.safetensors"
)

// FormatVersion is the version of the files that this package writes, and the newest that it reads.
const FormatVersion = 1

// The keys of a file's metadata. docs/format.md describes their values.
const (
	versionKey    = "kiln_format"
	layersKey     = "layers"
	outputKey     = "output"
	encodingKey   = "encoding"
	classesKey    = "classes"
	datasetKey    = "dataset"
	checkpointKey = "checkpoint"
	checksumKey   = "checksum"
)

// ErrNotKiln is the error for a sound safetensors file that has only tensors, such as a PyTorch state_dict.
var ErrNotKiln = errors.New("it is a safetensors file, but not a Kiln model")

// Load reads a model from a file, or from the folder of a run.
func Load(path string) (*Model, error) { return load(path, FileName, decodeModel) }

// Decode reads a model from the bytes of its file, such as an embedded one. A checkpoint is a model too.
func Decode(file []byte) (*Model, error) { return decodeModel(bytes.Clone(file)) }

func decodeModel(file []byte) (*Model, error) {
	u, err := decode(file)
	if err != nil {
		return nil, err
	}
	return u.Model, nil
}

// Save writes a model's file, whole or not at all.
func (m *Model) Save(path string) error { return (&Unfinished{Model: m}).Save(path) }

// Encode gives the bytes of a model's file. The same model always gives the same bytes.
func (m *Model) Encode() ([]byte, error) {
	var file bytes.Buffer
	if err := (&Unfinished{Model: m}).write(&file); err != nil {
		return nil, err
	}
	return file.Bytes(), nil
}

// Unfinished is the contents of a checkpoint: a model in mid-training, and what package train needs in
// order to go on.
type Unfinished struct {
	Model   *Model
	Run     json.RawMessage          // the run's settings and progress
	Tensors map[string]*tensor.Dense // the optimizer's state, and any other weights that the run keeps
}

// LoadUnfinished reads a checkpoint from a file, or from the folder of a run.
func LoadUnfinished(path string) (*Unfinished, error) {
	return load(path, CheckpointName, func(file []byte) (*Unfinished, error) {
		u, err := decode(file)
		if err == nil && u.Run == nil {
			return nil, errors.New("it is a finished model, not a checkpoint")
		}
		return u, err
	})
}

// Save writes a checkpoint's file. If that fails, a file already at the path is left as it was.
func (u *Unfinished) Save(path string) error { return atomicfile.Save(path, u.write) }

// load decodes the file at path, or the one of the given name if path is a folder.
func load[T any](path, name string, decode func([]byte) (T, error)) (result T, err error) {
	if info, err := os.Stat(path); err == nil && info.IsDir() {
		folder, checkpoint := path, filepath.Join(path, CheckpointName)
		switch path = filepath.Join(path, name); {
		case exists(path):
		case exists(checkpoint):
			return result, fmt.Errorf("the run has not finished: resume it, or name %s to use it as it stands", checkpoint)
		default:
			return result, fmt.Errorf("%s is a folder without a run's %s: %w", folder, name, os.ErrNotExist)
		}
	}
	file, err := readFile(path)
	if err != nil {
		return result, err
	}
	if result, err = decode(file); err != nil {
		err = fmt.Errorf("%s: %w", path, err)
	}
	return result, err
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

func (u *Unfinished) write(w io.Writer) error {
	m := u.Model
	if err := m.Validate(); err != nil {
		return err
	}
	encoding, encodingErr := json.Marshal(m.Encoding)
	classes, classesErr := json.Marshal(m.Classes)
	if err := errors.Join(encodingErr, classesErr); err != nil {
		return err
	}
	metadata := map[string]string{
		versionKey: strconv.Itoa(FormatVersion), layersKey: m.Layers.String(), outputKey: "softmax",
		encodingKey: string(encoding), classesKey: string(classes),
	}
	if m.Sigmoid {
		metadata[outputKey] = "sigmoid"
	}
	if m.Dataset != "" {
		metadata[datasetKey] = m.Dataset
	}
	if u.Run != nil {
		metadata[checkpointKey] = string(u.Run)
	}
	all := maps.Clone(m.Weights)
	maps.Copy(all, u.Tensors)
	return pack(w, all, metadata)
}

func decode(file []byte) (*Unfinished, error) {
	all, metadata, err := unpack(file)
	if err != nil {
		return nil, err
	}
	if metadata[versionKey] == "" {
		return nil, ErrNotKiln
	}
	m := &Model{Dataset: metadata[datasetKey], Sigmoid: metadata[outputKey] == "sigmoid", Weights: map[string]*tensor.Dense{}}
	if !m.Sigmoid && metadata[outputKey] != "softmax" {
		return nil, damaged(fmt.Errorf("its output is %q", metadata[outputKey]))
	}
	for _, err := range []error{
		m.Layers.UnmarshalText([]byte(metadata[layersKey])),
		json.Unmarshal([]byte(metadata[encodingKey]), &m.Encoding),
		json.Unmarshal([]byte(metadata[classesKey]), &m.Classes),
	} {
		if err != nil {
			return nil, damaged(err)
		}
	}
	stages, err := m.Stages()
	if err != nil {
		return nil, damaged(err)
	}
	for _, p := range stages.Parameters() {
		m.Weights[p.Name] = all[p.Name]
		delete(all, p.Name)
	}
	if err := m.Validate(); err != nil {
		return nil, damaged(err)
	}
	u := &Unfinished{Model: m, Tensors: all}
	if run, ok := metadata[checkpointKey]; ok {
		u.Run = json.RawMessage(run)
	}
	return u, nil
}

func damaged(cause error) error { return fmt.Errorf("the file is damaged: %w", cause) }
