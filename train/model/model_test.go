package model_test

import (
	"bytes"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/nlpodyssey/safetensors"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"gorgonia.org/tensor"

	"github.com/kiln/kiln/train/data"
	"github.com/kiln/kiln/train/model"
)

func sample(tb testing.TB, layers string) *model.Model {
	tb.Helper()
	parsed, err := model.ParseLayers(layers)
	require.NoError(tb, err)
	m := &model.Model{
		Encoding: data.Encoding{Shape: []int{5, 7, 2}, Pixels: true, Centre: &data.Centre{Mean: 0.1, Deviation: 0.3}},
		Classes:  []string{`"cat" <b>`, "dög", "=1"}, Layers: parsed, Weights: map[string]*tensor.Dense{},
	}
	stages, err := m.Stages()
	require.NoError(tb, err)
	r := rand.New(rand.NewPCG(1, 2))
	for _, p := range stages.Parameters() {
		values := make([]float32, p.Shape.Len())
		for i := range values {
			values[i] = r.Float32() - 0.5
		}
		m.Weights[p.Name] = tensor.New(tensor.WithShape(p.Shape...), tensor.WithBacking(values))
	}
	return m
}

func encode(t *testing.T, m *model.Model) []byte {
	t.Helper()
	file, err := m.Encode()
	require.NoError(t, err)
	return file
}

func TestLayersAsText(t *testing.T) {
	const text = "conv:32x5,relu,pool:2,conv:8x3:valid,tanh,dense:10,sigmoid,dropout:0.1"
	layers, err := model.ParseLayers(" Conv:32x5, " + text[10:])
	require.NoError(t, err)
	assert.Equal(t, model.Layers{
		model.Conv(32, 5), model.ReLU(), model.Pool(2), model.ValidConv(8, 3), model.Tanh(), model.Dense(10), model.Sigmoid(), model.Dropout(0.1),
	}, layers)
	assert.Equal(t, text, layers.String())
	for _, bad := range []string{"dense", "dense:0", "dense:-1", "conv:3", "conv:3x0", "pool:2:valid", "dropout:1", "dropout:NaN", "dropout:x", "relu,", "gelu"} {
		_, err := model.ParseLayers(bad)
		assert.Error(t, err, bad)
	}
}

func TestStagesHavePyTorchsNamesAndShapes(t *testing.T) {
	stages, err := sample(t, "conv:4x2,relu,pool:2,conv:3x2:valid,dense:6").Stages()
	require.NoError(t, err)
	assert.Equal(t, []model.Parameter{
		{"conv1.weight", model.Dims{4, 2, 2, 2}},
		{"conv1.bias", model.Dims{4}},
		{"conv2.weight", model.Dims{3, 4, 2, 2}},
		{"conv2.bias", model.Dims{3}},
		{"fc1.weight", model.Dims{6, 1 * 2 * 3}},
		{"fc1.bias", model.Dims{6}},
		{"fc2.weight", model.Dims{3, 6}},
		{"fc2.bias", model.Dims{3}},
	}, stages.Parameters())
	assert.Equal(t, 36+51+42+21, stages.Count())
}

func TestASavedModelLoadsWhole(t *testing.T) {
	m, folder := sample(t, "conv:1x3,tanh,dense:1,dropout:0.5"), t.TempDir()
	m.Sigmoid, m.Dataset = true, "mnist"
	require.NoError(t, m.Save(filepath.Join(folder, model.FileName)))
	loaded, err := model.Load(folder)
	require.NoError(t, err)
	assert.Equal(t, encode(t, m), encode(t, loaded))
	loaded.Weights = m.Weights
	assert.Equal(t, m, loaded)
}

// Millions of features make as much metadata, but take longer to test.
func TestMetadataBeyondTheHeadersLimitLoadsWhole(t *testing.T) {
	for size, tensors := range map[int]int{2e6: 2, 26e6: 3} {
		m := sample(t, "")
		m.Classes[0] = strings.Repeat(`"`, size) // four bytes each, in a header
		file := encode(t, m)
		_, header, err := safetensors.ReadMetadata(file)
		require.NoError(t, err)
		assert.Len(t, header.Tensors(), tensors)
		loaded, err := model.Decode(file)
		require.NoError(t, err)
		assert.True(t, slices.Equal(m.Classes, loaded.Classes))
		assert.Equal(t, m.Weights, loaded.Weights)

		file[len(file)-1000]++
		_, err = model.Decode(file)
		require.Error(t, err)
	}
}

func TestDamageIsNeverSilent(t *testing.T) {
	m := sample(t, "pool:5")
	file := encode(t, m)
	for i := range file {
		_, err := model.Decode(file[:i])
		require.Error(t, err, "cut at %d", i)
		flipped := bytes.Clone(file)
		flipped[i] ^= 1 << (i % 8)
		if loaded, err := model.Decode(flipped); err == nil {
			require.Equal(t, file, encode(t, loaded), "a flip at %d", i)
		}
	}
}

func TestFilesThatCannotBeUsedSayWhy(t *testing.T) {
	m := sample(t, "")
	_, err := model.Decode(bytes.Replace(encode(t, m), []byte(`"kiln_format":"1"`), []byte(`"kiln_format":"2"`), 1))
	require.ErrorContains(t, err, "format version 2, and this Kiln reads up to 1")
	_, err = model.Decode([]byte("<html>Not found</html>"))
	require.ErrorContains(t, err, "not a safetensors file")
	_, err = model.Load(stateDict(t, map[string][]uint64{"w": {2}}))
	require.ErrorIs(t, err, model.ErrNotKiln)

	m.Weights["fc1.bias"].Set(1, float32(math.NaN()))
	require.ErrorIs(t, m.Save(filepath.Join(t.TempDir(), "m")), model.ErrNotFinite)
	m.Weights["fc1.bias"] = tensor.Ones(tensor.Float32, 4)
	require.EqualError(t, m.Validate(), "fc1.bias has the shape 4, and its layer needs 3")
	m.Classes[1] = "caf\xe9"
	require.ErrorContains(t, m.Validate(), "is not UTF-8")
	m.Classes[1] = m.Classes[2]
	require.ErrorContains(t, m.Validate(), "two classes are named")
}

// stateDict saves bfloat16 tensors, each filled with the length of its name.
func stateDict(t *testing.T, shapes map[string][]uint64) string {
	t.Helper()
	views := map[string]safetensors.TensorView{}
	for name, shape := range shapes {
		count, bits := 1, math.Float32bits(float32(len(name)))
		for _, size := range shape {
			count *= int(size)
		}
		var err error
		views[name], err = safetensors.NewTensorView(safetensors.BF16, shape, bytes.Repeat([]byte{byte(bits >> 16), byte(bits >> 24)}, count))
		require.NoError(t, err)
	}
	file, err := safetensors.Serialize(views, map[string]string{"format": "pt"})
	require.NoError(t, err)
	path := filepath.Join(t.TempDir(), "weights.safetensors")
	require.NoError(t, os.WriteFile(path, file, 0o666))
	return path
}

func TestAStateDictFindsItsPlace(t *testing.T) {
	adopt := func(modules string) (*model.Model, error) {
		shapes := map[string][]uint64{}
		for i, name := range strings.Fields(modules) {
			shapes[name+".weight"], shapes[name+".bias"] = []uint64{3, []uint64{70, 3, 3, 9}[i]}, []uint64{3}
		}
		start, err := model.LoadStart(stateDict(t, shapes))
		require.NoError(t, err)
		m := sample(t, "dense:3,relu,dense:3")
		return m, m.Adopt(start.Weights)
	}
	m, err := adopt("net.0 net.2 net.10")
	require.NoError(t, err)
	assert.Equal(t, []float32{10, 10, 10}, m.Weights["fc2.bias"].Data())
	assert.Equal(t, []float32{11, 11, 11}, m.Weights["fc3.bias"].Data())

	bare, err := model.LoadStart(stateDict(t, map[string][]uint64{"weight": {3, 70}, "bias": {3}}))
	require.NoError(t, err)
	require.NoError(t, sample(t, "").Adopt(bare.Weights))

	_, err = adopt("fc1 fc2 fc3")
	require.NoError(t, err)
	_, err = adopt("in hidden out")
	require.ErrorContains(t, err, "both hidden and out fit fc2")
	_, err = adopt("fc1 fc2")
	require.ErrorContains(t, err, "fc3 (dense:3) needs weights of shape 3×3")
	_, err = adopt("fc1 fc2 fc3 fc4")
	require.EqualError(t, err, "no layer takes fc4.bias, fc4.weight")
}

func TestMetrics(t *testing.T) {
	e := model.Evaluation{
		Classes: []string{"a", "b", "never", "answered"}, Rows: 10, Correct: 6,
		Confusion: map[model.Outcome]int{{0, 0}: 5, {0, 1}: 2, {1, 1}: 1, {1, 0}: 1, {1, 3}: 1},
	}
	baseline, class := e.Baseline()
	assert.Equal(t, []any{0.6, 0.7, "a"}, []any{e.Accuracy(), baseline, class})
	assert.InDelta(t, (5.0/7+1.0/3)/2, e.BalancedAccuracy(), 1e-15)
	assert.InDelta(t, (10.0/13+1.0/3+0)/3, e.MacroF1(), 1e-15)
	assert.Equal(t, []model.Outcome{{0, 1}, {1, 0}, {1, 3}}, e.Confusions())

	e.Rows, e.Unseen, e.Confusion[model.Outcome{data.Unseen, 0}] = 11, 1, 1
	assert.InDelta(t, (5.0/7+1.0/3+0)/3, e.BalancedAccuracy(), 1e-15)
}

func FuzzDecode(f *testing.F) {
	file, err := sample(f, "conv:1x2,pool:4").Encode()
	require.NoError(f, err)
	f.Add(file)
	f.Add(bytes.Replace(file, []byte(`"checksum"`), []byte(`"checksun"`), 1))
	f.Fuzz(func(t *testing.T, file []byte) {
		if m, err := model.Decode(file); err == nil {
			require.NoError(t, m.Validate())
		}
	})
}
