// Package chain recognises a plan that is a chain of dense and convolutional layers, so that a back
// end can fuse across operations without searching for the patterns itself. What a back end makes
// of a chain is its own business, and any plan that is not one runs an operation at a time.
package chain

import "github.com/kiln/kiln/device"

// Net is a whole plan, seen as layers. A step gathers a batch, warps it, runs the layers, and then
// either trains them or runs the Rest.
//
// The values between these stages are scratch that nothing else reads, so a back end may keep them in
// any form or not at all. The exception is the last layer's Out in a net that does not train.
type Net struct {
	Batch    int
	Gather   *device.Gather // nil where the first layer's In is a buffer, which takes no training
	Warp     *device.Warp   // may be nil
	Layers   []Layer        // at least one
	Training *Training      // nil in a plan that only evaluates or predicts
	Rest     []device.Op    // what follows the layers where there is no Training
}

// Layer is a matrix product or a convolution with its bias, then an activation, max pooling and
// dropout, each optional. The plan may pool before it activates: activations never fall, so the
// result is the same.
type Layer struct {
	In, Out       device.Value
	Weights, Bias device.Value

	// Conv is nil for a dense layer, whose weights are [Inputs, Outputs]. For a convolution, Inputs
	// is the size of one filter and Outputs the number of filters, so its weights are that matrix too.
	Conv            *device.ConvShape
	Inputs, Outputs int

	Activation device.UnaryFn  // Identity, ReLU, Sigmoid or Tanh
	Pool       int             // the window's side after a convolution; 1 for no pooling
	Dropout    *device.Dropout // may be nil; its elements are numbered as those of Out

	// In a net that trains, these consume the layer's gradients, so their Grad need not be stored.
	UpdateWeights, UpdateBias device.Update
}

// Training is the second half of a training step: score the last layer's Out, add the losses to the
// totals, carry the gradient back, update every layer, and advance the counter.
//
// The last layer is dense, with no activation or dropout. Every operation of the net reads the one
// counter, and all updates share their Optimizer, Rate and Decay. There are several Models only in
// a net of one layer.
type Training struct {
	Labels    device.Gather // in the same Order as the net's Gather; Float32, with Width and Scale 1
	Objective device.Objective
	Scale     float32      // the gradient of each row's loss, such as 1/Batch
	Tally     device.Tally // with no Hits and no Limit
	Step      device.Value
}
