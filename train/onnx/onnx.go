// Package onnx writes a model in the ONNX format, for other runtimes.
//
// The graph has one input, "input": any number of float32 rows as the user holds them. That is raw
// features as N×F, or images as N×C×H×W with pixels from 0 to 255; the model's scaling is inside the
// graph. Its outputs are "probabilities", N×classes, and then "logits".
//
// The metadata holds "classes" and, for a table, "columns": JSON lists that name the outputs and inputs.
package onnx

import (
	"encoding/json"
	"fmt"
	"io"
	"math"
	"slices"

	"github.com/kiln/kiln/train/internal/atomicfile"
	"github.com/kiln/kiln/train/internal/memory"
	"github.com/kiln/kiln/train/model"
)

// Opset 13 and IR version 7, of ONNX 1.8, have all that is needed, and almost every runtime reads them.
const (
	opset     = 13
	irVersion = 7
)

// Save writes a model's ONNX file, whole or not at all.
func Save(path string, m *model.Model) error {
	pieces, err := encode(m)
	if err != nil {
		return err
	}
	return atomicfile.Save(path, func(w io.Writer) error {
		for _, piece := range pieces {
			if _, err := w.Write(piece); err != nil {
				return err
			}
		}
		return nil
	})
}

// Encode gives the bytes of a model's ONNX file.
func Encode(m *model.Model) ([]byte, error) {
	pieces, err := encode(m)
	return slices.Concat(pieces...), err
}

// encode gives the file in pieces, some of which are the model's own memory.
func encode(m *model.Model) ([][]byte, error) {
	stages, err := m.Stages()
	if err != nil {
		return nil, err
	}
	g := &graph{last: "input"}
	shape, columns := g.encode(&m.Encoding)
	for _, s := range stages {
		if err := g.layer(m, s); err != nil {
			return nil, err
		}
	}
	g.node("Identity", "logits", nil, g.last)
	g.normalise(m)

	body := g.body.text(graphName, "kiln").
		message(graphInput, rowsOf("input", shape...)).
		message(graphOutput, rowsOf("probabilities", len(m.Classes))).
		message(graphOutput, rowsOf("logits", m.Outputs()))
	size := int64(len(body))
	for _, piece := range g.start {
		size += int64(len(piece))
	}
	head := message(nil).number(modelIRVersion, irVersion).text(modelProducer, "kiln").open(modelGraph, int(size))
	tail := message(nil).message(modelOpset, message(nil).text(opsetDomain, "").number(opsetVersion, opset))
	for i, names := range [][]string{m.Classes, columns} {
		if names == nil {
			continue
		}
		list, err := json.Marshal(names)
		if err != nil {
			return nil, err
		}
		tail = tail.message(modelMetadata, message(nil).text(entryKey, [...]string{"classes", "columns"}[i]).text(entryValue, string(list)))
	}
	if total := int64(len(head)) + size + int64(len(tail)); total > math.MaxInt32 {
		return nil, fmt.Errorf("the model takes %s, and an ONNX file holds at most 2 GB", memory.Format(total))
	}
	return slices.Concat([][]byte{head}, g.start, [][]byte{body, tail}), nil
}

func (g *graph) layer(m *model.Model, s model.Stage) error {
	var parameters []string
	for _, p := range (model.Stages{s}).Parameters() {
		values, err := m.Values(p)
		if err != nil {
			return err
		}
		parameters = append(parameters, g.constant(p.Name, p.Shape, values...))
	}
	switch s.Kind {
	case model.DenseKind:
		if len(s.In) > 1 {
			g.then("Flatten", nil)
		}
		g.then("Gemm", []message{integer("transB", 1)}, parameters...)
	case model.ConvKind:
		before, after := (s.Kernel-1)/2, s.Kernel/2
		if s.Valid {
			before, after = 0, 0
		}
		g.then("Conv", []message{integers("kernel_shape", s.Kernel, s.Kernel), integers("pads", before, before, after, after)}, parameters...)
	case model.PoolKind:
		g.then("MaxPool", []message{integers("kernel_shape", s.Size, s.Size), integers("strides", s.Size, s.Size)})
	case model.ReLUKind:
		g.then("Relu", nil)
	case model.SigmoidKind:
		g.then("Sigmoid", nil)
	case model.TanhKind:
		g.then("Tanh", nil)
	case model.DropoutKind: // has no part in prediction
	}
	return nil
}

// normalise turns the logits into probabilities.
func (g *graph) normalise(m *model.Model) {
	if m.Outputs() == 1 {
		g.then("Mul", nil, g.constant("both_classes", []int{2}, 0, 1))
	} else if m.Sigmoid { // the softmax of log sigmoid(z) = −softplus(−z), which is safe where all scores are tiny
		g.then("Neg", nil)
		g.then("Softplus", nil)
		g.then("Neg", nil)
	}
	g.node("Softmax", "probabilities", []message{integer("axis", 1)}, g.last)
}
