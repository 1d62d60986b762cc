package cpu

import "github.com/kiln/kiln/device"

// operation compiles one operation on its own.
func (c *compiler) operation(op device.Op) error {
	switch op := op.(type) {
	case device.Unary:
		c.unary(op)
	case device.Binary:
		c.binary(op)
	case device.Affine:
		c.affine(op)
	case device.Dropout:
		c.dropout(op)
	case device.BiasAdd:
		c.biasAdd(op)
	case device.Broadcast:
		c.broadcast(op)
	case device.Reduce:
		c.reduce(op)
	case device.MatMul:
		c.matMul(op)
	case device.Conv:
		c.conv(op)
	case device.ConvInputGrad:
		c.convInputGrad(op)
	case device.ConvFilterGrad:
		c.convFilterGrad(op)
	case device.MaxPool:
		c.maxPool(op)
	case device.MaxPoolGrad:
		c.maxPoolGrad(op)
	case device.Softmax:
		c.softmax(op)
	case device.CrossEntropy:
		c.crossEntropy(op)
	case device.CrossEntropyGrad:
		c.crossEntropyGrad(op)
	case device.Accuracy:
		c.accuracy(op)
	case device.Tally:
		c.add(serial("tally", c.tally(op, 0, c.values.Floats(op.Loss))))
	case device.Update:
		c.update(op)
	case device.Gather:
		c.gather(op, matrix(c.values.Floats(op.Out), op.Width), nil)
	case device.Warp:
		c.warp(op)
	case device.Advance:
		step := c.values.Counter(op.Step)
		c.add(serial("advance", func() { *step++ }))
	default:
		return device.Unsupported(op)
	}
	return nil
}
