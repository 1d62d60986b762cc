package onnx_test

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/encoding/protowire"
	"gorgonia.org/tensor"

	"github.com/kiln/kiln/train/data"
	"github.com/kiln/kiln/train/model"
	"github.com/kiln/kiln/train/onnx"
)

// fields gives the values of a message's length-delimited fields of one number.
func fields(t *testing.T, message string, number protowire.Number) (values []string) {
	t.Helper()
	for rest := []byte(message); len(rest) > 0; {
		found, kind, n := protowire.ConsumeField(rest)
		require.Positive(t, n)
		if found == number && kind == protowire.BytesType {
			value, _ := protowire.ConsumeString(rest[protowire.SizeTag(found):])
			values = append(values, value)
		}
		rest = rest[n:]
	}
	return values
}

// The digests are of files that pass onnx.checker and that give Kiln's probabilities in onnxruntime.
// After a change to the writer, "make check-peers" shows whether that still holds.
func TestStoredModelsExport(t *testing.T) {
	for name, want := range map[string]struct {
		ops, metadata []string
		digest        string
	}{
		"digits": {
			[]string{"Mul", "Add", "Conv", "Relu", "MaxPool", "Conv", "Tanh", "Flatten", "Gemm", "Sigmoid", "Gemm", "Identity", "Softmax"},
			[]string{`["0","1","2","3","4","5","6","7","8","9"]`},
			"adc5bff98c150a12",
		},
		"table": {
			[]string{"Sub", "Sub", "Div", "IsNaN", "Where", "Gemm", "Identity", "Mul", "Softmax"},
			[]string{`["no","yes"]`, `["age","age missing","plan=basic","plan=pro"]`},
			"648c14fb02fdb93b",
		},
		"numbers": {
			[]string{"Gather", "Sub", "Sub", "Div", "Mul", "IsNaN", "Where", "Gemm", "Identity", "Softmax"},
			[]string{`["no","yes"]`, `["a","b","age"]`},
			"3f630f0a11cccfed",
		},
	} {
		m, err := model.Load("../testdata/v1/" + name + ".safetensors")
		require.NoError(t, err)
		file, err := onnx.Encode(m)
		require.NoError(t, err)

		graph := fields(t, string(file), 7)[0]
		var ops, metadata []string
		defined := []string{fields(t, fields(t, graph, 11)[0], 1)[0]}
		for _, initializer := range fields(t, graph, 5) {
			defined = append(defined, fields(t, initializer, 8)...)
		}
		for _, node := range fields(t, graph, 1) {
			assert.Subset(t, defined, fields(t, node, 1), "nodes come in order")
			assert.NotContains(t, defined, fields(t, node, 2)[0], "each value is set once")
			ops, defined = append(ops, fields(t, node, 4)...), append(defined, fields(t, node, 2)...)
		}
		for _, entry := range fields(t, string(file), 14) {
			metadata = append(metadata, fields(t, entry, 2)...)
		}
		assert.Equal(t, want.ops, ops)
		assert.Equal(t, want.metadata, metadata)
		assert.Equal(t, []string{"probabilities"}, fields(t, fields(t, graph, 12)[0], 1))
		assert.Equal(t, want.digest, fmt.Sprintf("%.8x", sha256.Sum256(file)))
	}
}

// The weights alone would fit.
func TestAModelOverTwoGigabytesIsRefused(t *testing.T) {
	const side = 4096
	m := &model.Model{
		Encoding: data.Encoding{Shape: []int{side}}, Layers: slices.Repeat(model.Layers{model.Dense(side)}, 31),
		Classes: []string{"a", strings.Repeat("b", 1<<26)}, Weights: map[string]*tensor.Dense{},
	}
	stages, err := m.Stages()
	require.NoError(t, err)
	shared := make([]float32, side*side)
	for _, p := range stages.Parameters() {
		m.Weights[p.Name] = tensor.New(tensor.WithShape(p.Shape...), tensor.WithBacking(shared[:p.Shape.Len()]))
	}
	_, err = onnx.Encode(m)
	require.EqualError(t, err, "the model takes 2.1 GB, and an ONNX file holds at most 2 GB")
}
