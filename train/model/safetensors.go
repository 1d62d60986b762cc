package model

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"maps"
	"math"
	"os"
	"slices"
	"strconv"
	"strings"
	"unsafe"

	"github.com/nlpodyssey/safetensors"
	"github.com/x448/float16"
	"gorgonia.org/tensor"

	"github.com/kiln/kiln/device"
	"github.com/kiln/kiln/device/pages"
	"github.com/kiln/kiln/train/internal/memory"
	"github.com/kiln/kiln/train/internal/parallel"
	"github.com/kiln/kiln/train/internal/tensors"
)

func readFile(path string) ([]byte, error) {
	info, err := os.Stat(path)
	if err != nil {
		return nil, err
	}
	if !info.Mode().IsRegular() {
		return nil, fmt.Errorf("%s is not a file", path)
	}
	if err := memory.Check(path, 2*info.Size()); err != nil {
		return nil, err
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	contents := pages.Make[byte](int(info.Size()))
	return contents, parallel.Try(len(contents), 1, func(from, to int) error {
		_, err := file.ReadAt(contents[from:to], int64(from))
		return err
	})
}

// pack writes tensors as float32, and adds a checksum to the metadata.
func pack(w io.Writer, all map[string]*tensor.Dense, metadata map[string]string) error {
	views := map[string]safetensors.TensorView{}
	for name, t := range all {
		values, err := tensors.View(t)
		if err == nil {
			views[name], err = safetensors.NewTensorView(safetensors.F32, convert[uint64](t.Shape()), device.Bytes(values))
		}
		if err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
	}
	if err := moveBulkToTensors(metadata, views); err != nil {
		return err
	}
	metadata[checksumKey] = checksum(views, metadata)
	return safetensors.SerializeToWriter(views, metadata, w)
}

// bulkPrefix starts the name of a tensor of bytes that stands for a metadata value.
const bulkPrefix = "metadata."

// moveBulkToTensors keeps the header under the 100 MB that readers of safetensors accept. Quoting there
// can double a value.
func moveBulkToTensors(metadata map[string]string, views map[string]safetensors.TensorView) (err error) {
	size := 0
	for _, value := range metadata {
		size += len(value)
	}
	for key, value := range metadata {
		if size > 48e6 && len(value) > 1e6 {
			if views[bulkPrefix+key], err = safetensors.NewTensorView(safetensors.U8, []uint64{uint64(len(value))}, []byte(value)); err != nil {
				return err
			}
			delete(metadata, key)
		}
	}
	return nil
}

// unpack reads a safetensors file, whose bytes the tensors may share. If Kiln wrote it, its version and checksum must be right.
func unpack(file []byte) (all map[string]*tensor.Dense, metadata map[string]string, err error) {
	_, header, err := safetensors.ReadMetadata(file)
	switch {
	case err == nil:
	case bytes.HasPrefix(file, []byte("PK\x03\x04")):
		return nil, nil, errors.New("it is a zip archive, as torch.save writes: save the state_dict with safetensors.torch.save_file")
	case len(file) > 8 && file[8] != '{': // where the header starts
		return nil, nil, errors.New("it is not a safetensors file, so it holds no model")
	default:
		return nil, nil, fmt.Errorf("it is not a safetensors file, or it is cut off or damaged (%w)", err)
	}
	metadata = header.Metadata()
	if text, ok := metadata[versionKey]; ok {
		if version, err := strconv.Atoi(text); err != nil || version < 1 {
			return nil, nil, damaged(fmt.Errorf("its format version is %q", text))
		} else if version > FormatVersion {
			return nil, nil, fmt.Errorf("it has format version %d, and this Kiln reads up to %d: get a newer Kiln", version, FormatVersion)
		}
	}
	contents, err := safetensors.Deserialize(file)
	if err != nil {
		return nil, nil, damaged(err)
	}
	views, all, bulk := map[string]safetensors.TensorView{}, map[string]*tensor.Dense{}, map[string]string{}
	for _, t := range contents.Tensors() {
		views[t.Name] = t.TensorView
		if key, ok := strings.CutPrefix(t.Name, bulkPrefix); ok && metadata[versionKey] != "" {
			bulk[key] = string(t.TensorView.Data())
		} else if all[t.Name], err = dense(t.TensorView); err != nil {
			return nil, nil, fmt.Errorf("the tensor %q %w", t.Name, err)
		}
	}
	if sum, ok := metadata[checksumKey]; ok && metadata[versionKey] != "" && sum != checksum(views, metadata) {
		return nil, nil, damaged(errors.New("its checksum does not match its contents"))
	}
	maps.Copy(metadata, bulk)
	return all, metadata, nil
}

// checksum is the CRC-32 of the other metadata values and then the tensors, each in order of name.
func checksum(views map[string]safetensors.TensorView, metadata map[string]string) string {
	var sum uint32
	for _, key := range slices.Sorted(maps.Keys(metadata)) {
		if key != checksumKey {
			sum = crc32.Update(sum, crc32.IEEETable, []byte(metadata[key]))
		}
	}
	for _, name := range slices.Sorted(maps.Keys(views)) {
		sum = crc32.Update(sum, crc32.IEEETable, views[name].Data())
	}
	return fmt.Sprintf("%08x", sum)
}

var decoders = map[safetensors.DType]func([]byte) float32{
	safetensors.F32:  func(b []byte) float32 { return math.Float32frombits(binary.LittleEndian.Uint32(b)) },
	safetensors.F64:  func(b []byte) float32 { return float32(math.Float64frombits(binary.LittleEndian.Uint64(b))) },
	safetensors.F16:  func(b []byte) float32 { return float16.Frombits(binary.LittleEndian.Uint16(b)).Float32() },
	safetensors.BF16: func(b []byte) float32 { return math.Float32frombits(uint32(binary.LittleEndian.Uint16(b)) << 16) },
}

func dense(view safetensors.TensorView) (*tensor.Dense, error) {
	raw, size := view.Data(), int(view.DType().Size())
	if len(raw) == 0 || len(view.Shape()) == 0 {
		return nil, errors.New("is not an array of weights, so no layer of Kiln's has a place for it")
	}
	var values []float32
	if view.DType() == safetensors.F32 && uintptr(unsafe.Pointer(&raw[0]))%4 == 0 {
		values = unsafe.Slice((*float32)(unsafe.Pointer(&raw[0])), len(raw)/size)
	} else if decode := decoders[view.DType()]; decode != nil {
		values = make([]float32, len(raw)/size)
		for i := range values {
			values[i] = decode(raw[i*size:])
		}
	} else {
		return nil, fmt.Errorf("is of type %v, and weights are floating-point numbers", view.DType())
	}
	return tensor.New(tensor.WithShape(convert[int](view.Shape())...), tensor.WithBacking(values)), nil
}

func convert[To, From int | uint64](from []From) []To {
	to := make([]To, len(from))
	for i, n := range from {
		to[i] = To(n)
	}
	return to
}
