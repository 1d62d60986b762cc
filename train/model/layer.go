package model

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
)

// Layer is one hidden layer. Make one with [Dense], [Conv] and the like, or with [ParseLayers].
type Layer struct {
	Kind   Kind
	Size   int     // a dense layer's outputs, a convolution's filters, or a pooling window's side
	Kernel int     // a filter's side
	Valid  bool    // a convolution is unpadded
	Rate   float32 // of dropout
}

// Kind is a layer's name in the text form.
type Kind string

// The kinds of layer.
const (
	DenseKind   Kind = "dense"
	ConvKind    Kind = "conv"
	PoolKind    Kind = "pool"
	DropoutKind Kind = "dropout"
	ReLUKind    Kind = "relu"
	SigmoidKind Kind = "sigmoid"
	TanhKind    Kind = "tanh"
)

// Dense is a fully connected layer. It flattens images.
func Dense(outputs int) Layer { return Layer{Kind: DenseKind, Size: outputs} }

// Conv is a convolution with square filters, padded to keep the image's size.
func Conv(filters, side int) Layer { return Layer{Kind: ConvKind, Size: filters, Kernel: side} }

// ValidConv is a convolution without padding.
func ValidConv(filters, side int) Layer {
	return Layer{Kind: ConvKind, Size: filters, Kernel: side, Valid: true}
}

// Pool is max pooling over square windows. It drops an edge left over.
func Pool(side int) Layer { return Layer{Kind: PoolKind, Size: side} }

// Dropout zeroes a share of its inputs at random, in training only.
func Dropout(rate float32) Layer { return Layer{Kind: DropoutKind, Rate: rate} }

// ReLU is the activation max(x, 0).
func ReLU() Layer { return Layer{Kind: ReLUKind} }

// Sigmoid is the activation 1 / (1 + e⁻ˣ).
func Sigmoid() Layer { return Layer{Kind: SigmoidKind} }

// Tanh is the hyperbolic tangent as an activation.
func Tanh() Layer { return Layer{Kind: TanhKind} }

// String gives the form that [ParseLayers] reads.
func (l Layer) String() string {
	switch {
	case l.Kind == ConvKind && l.Valid:
		return fmt.Sprintf("conv:%dx%d:valid", l.Size, l.Kernel)
	case l.Kind == ConvKind:
		return fmt.Sprintf("conv:%dx%d", l.Size, l.Kernel)
	case l.Kind == DenseKind || l.Kind == PoolKind:
		return fmt.Sprintf("%s:%d", l.Kind, l.Size)
	case l.Kind == DropoutKind:
		return fmt.Sprint("dropout:", l.Rate)
	}
	return string(l.Kind)
}

// Activation reports whether the layer is ReLU, Sigmoid or Tanh.
func (l Layer) Activation() bool {
	return l.Kind == ReLUKind || l.Kind == SigmoidKind || l.Kind == TanhKind
}

func (l Layer) check() error {
	switch {
	case l.Activation():
	case l.Kind == DropoutKind:
		if !(l.Rate >= 0 && l.Rate < 1) {
			return fmt.Errorf("%v: the rate must be at least 0 and below 1", l)
		}
	case l.Kind != DenseKind && l.Kind != ConvKind && l.Kind != PoolKind:
		return unknownLayer(string(l.Kind))
	case l.Size < 1 || l.Kind == ConvKind && l.Kernel < 1:
		return fmt.Errorf("%v: sizes must be at least 1", l)
	}
	return nil
}

func unknownLayer(text string) error {
	return fmt.Errorf("%q is not a layer: they are written dense:256, conv:32x5, conv:32x5:valid, pool:2, "+
		"dropout:0.5, relu, sigmoid and tanh", text)
}

// Layers is a model's hidden layers, in order.
type Layers []Layer

var layerForm = regexp.MustCompile(
	`^(?:(?:dense|pool):(?P<size>\d{1,9})|conv:(?P<filters>\d{1,9})x(?P<side>\d{1,9})(?P<valid>:valid)?|dropout:(?P<rate>.+)|relu|sigmoid|tanh)$`)

// ParseLayers reads a list such as "conv:32x5,relu,pool:2,dense:128,relu,dropout:0.5". The empty
// string and "none" give an empty list that is not nil.
func ParseLayers(text string) (Layers, error) {
	layers := Layers{}
	text = strings.TrimSpace(text)
	if text == "" || text == "none" {
		return layers, nil
	}
	for item := range strings.SplitSeq(text, ",") {
		item = strings.TrimSpace(item)
		match := layerForm.FindStringSubmatch(strings.ToLower(item))
		if match == nil {
			return nil, unknownLayer(item)
		}
		part := func(name string) string { return match[layerForm.SubexpIndex(name)] }
		kind, _, _ := strings.Cut(match[0], ":")
		layer := Layer{Kind: Kind(kind), Valid: part("valid") != ""}
		layer.Size, _ = strconv.Atoi(part("size") + part("filters")) // 0 where the layer has none
		layer.Kernel, _ = strconv.Atoi(part("side"))
		if layer.Kind == DropoutKind {
			rate, err := strconv.ParseFloat(part("rate"), 32)
			if err != nil {
				return nil, unknownLayer(item)
			}
			layer.Rate = float32(rate)
		}
		if err := layer.check(); err != nil {
			return nil, err
		}
		layers = append(layers, layer)
	}
	return layers, nil
}

func (ls Layers) String() string {
	names := make([]string, len(ls))
	for i, l := range ls {
		names[i] = l.String()
	}
	return strings.Join(names, ",")
}

// MarshalText gives the form that [ParseLayers] reads.
func (ls Layers) MarshalText() ([]byte, error) { return []byte(ls.String()), nil }

// UnmarshalText is [ParseLayers].
func (ls *Layers) UnmarshalText(text []byte) (err error) {
	*ls, err = ParseLayers(string(text))
	return err
}
