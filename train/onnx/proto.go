package onnx

import (
	"fmt"
	"strings"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/kiln/kiln/device"
)

// The numbers of the fields of onnx.proto that are written, each named by its message.
const (
	modelIRVersion, modelProducer, modelGraph, modelOpset, modelMetadata = 1, 2, 7, 8, 14
	opsetDomain, opsetVersion                                            = 1, 2
	entryKey, entryValue                                                 = 1, 2
	graphNode, graphName, graphInitializer, graphInput, graphOutput      = 1, 2, 5, 11, 12
	nodeInput, nodeOutput, nodeName, nodeOp, nodeAttribute               = 1, 2, 3, 4, 5
	attributeName, attributeInt, attributeInts, attributeType            = 1, 3, 8, 20
	tensorDims, tensorType, tensorName, tensorRaw                        = 1, 2, 8, 9
	valueName, valueType                                                 = 1, 2
	typeTensor, typeElement, typeShape                                   = 1, 1, 2
	shapeDim, dimValue, dimParam                                         = 1, 1, 2
)

// Values of onnx.proto's enumerations.
const (
	floatElement  = 1
	int32Element  = 6
	intAttribute  = 2
	intsAttribute = 7
)

// message is an encoded protocol buffer. Its methods append a field.
type message []byte

func (m message) number(field protowire.Number, values ...int) message {
	for _, v := range values {
		m = protowire.AppendVarint(protowire.AppendTag(m, field, protowire.VarintType), uint64(v))
	}
	return m
}

func (m message) message(field protowire.Number, value message) message {
	return append(m.open(field, len(value)), value...)
}

// open starts a field whose bytes are to follow.
func (m message) open(field protowire.Number, size int) message {
	return protowire.AppendVarint(protowire.AppendTag(m, field, protowire.BytesType), uint64(size))
}

func (m message) text(field protowire.Number, value string) message {
	return m.message(field, message(value))
}

func integer(name string, value int) message {
	return message(nil).text(attributeName, name).number(attributeInt, value).number(attributeType, intAttribute)
}

func integers(name string, values ...int) message {
	return message(nil).text(attributeName, name).number(attributeInts, values...).number(attributeType, intsAttribute)
}

// rowsOf declares an input or output that is any number of float32 rows of a shape.
func rowsOf(name string, row ...int) message {
	shape := message(nil).message(shapeDim, message(nil).text(dimParam, "N"))
	for _, size := range row {
		shape = shape.message(shapeDim, message(nil).number(dimValue, size))
	}
	tensor := message(nil).number(typeElement, floatElement).message(typeShape, shape)
	return message(nil).text(valueName, name).message(valueType, message(nil).message(typeTensor, tensor))
}

// graph is a GraphProto in the making, whose nodes form a chain.
type graph struct {
	start [][]byte // in pieces, so that the weights are not copied
	body  message  // what follows
	last  string   // the chain's value so far
	nodes int
}

// then extends the chain by an operation, which may take further inputs.
func (g *graph) then(op string, attributes []message, inputs ...string) {
	g.nodes++
	g.node(op, fmt.Sprint(strings.ToLower(op), "_", g.nodes), attributes, append([]string{g.last}, inputs...)...)
}

func (g *graph) node(op, output string, attributes []message, inputs ...string) {
	var node message
	for _, in := range inputs {
		node = node.text(nodeInput, in)
	}
	node = node.text(nodeOutput, output).text(nodeName, output).text(nodeOp, op)
	for _, a := range attributes {
		node = node.message(nodeAttribute, a)
	}
	g.body, g.last = g.body.message(graphNode, node), output
}

// constant adds an initializer of float32 and returns its name.
func (g *graph) constant(name string, shape []int, values ...float32) string {
	return g.initializer(name, floatElement, shape, device.Bytes(values))
}

func (g *graph) initializer(name string, element int, shape []int, raw []byte) string {
	tensor := message(nil).number(tensorDims, shape...).number(tensorType, element).text(tensorName, name).open(tensorRaw, len(raw))
	g.start, g.body = append(g.start, g.body.open(graphInitializer, len(tensor)+len(raw)), tensor, raw), nil
	return name
}
