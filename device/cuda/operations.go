//go:build cuda

package cuda

import "github.com/kiln/kiln/device"

// plain builds a plan an operation at a time. Scratch that has been read for the last time serves the
// next value of its size.
func (b *builder) plain() device.Program {
	lastRead := map[device.Value]int{}
	for i, op := range b.plan.Ops {
		_, reads := op.Operands()
		for _, v := range reads {
			lastRead[v] = i
		}
	}
	for i, op := range b.plan.Ops {
		b.operation(op)
		_, reads := op.Operands()
		for _, v := range reads {
			if v != device.None && lastRead[v] == i && b.plan.At(v).Scratch() {
				b.retire(v)
			}
		}
	}
	return b.replayed(nil, b.take())
}

// operation appends the plain kernels of one operation.
func (b *builder) operation(op device.Op) {
	switch op := op.(type) {
	case device.Unary:
		b.mapped(unaryKernel, op.Out, op.X, op.Len, mapArgs{function: i32(op.Fn)})
	case device.Binary:
		b.mapped(binaryKernel, op.Out, op.A, op.Len, mapArgs{b: b.at(op.B), function: i32(op.Fn)})
	case device.Affine:
		b.mapped(affineKernel, op.Out, op.X, op.Len, mapArgs{scale: f32(op.Scale), shift: f32(op.Shift)})
	case device.Dropout:
		b.mapped(dropoutKernel, op.Out, op.X, op.Len, mapArgs{dropout: dropoutOf(op, b.at(op.Step))})
	case device.BiasAdd:
		b.mapped(biasAddKernel, op.Out, op.X, op.Rows*op.Cols, mapArgs{b: b.at(op.Bias), cols: divisor(op.Cols)})
	case device.Broadcast:
		length := op.Outer * op.Count * op.Inner
		broadcastKernel.spread(b, quads(length), broadcastArgs{
			out: b.at(op.Out), x: b.at(op.X), length: u32(length), count: divisor(op.Count), inner: divisor(op.Inner),
		})
	case device.Reduce:
		b.reduce(b.at(op.Out), b.at(op.X), op.Axis, op.Fn)
	case device.MatMul:
		b.matMul(op)
	case device.Conv:
		b.forward(convOutput(op.ConvShape, 1, b.at(op.X), b.at(op.Filter)), plainLayer(b.at(op.Out), 0))
	case device.ConvInputGrad:
		b.backward(convInput(op.ConvShape, b.at(op.Grad), b.at(op.Filter)), plainLayer(0, b.at(op.Out)))
	case device.ConvFilterGrad:
		b.weightGradient(convFilter(op.ConvShape, b.at(op.X), b.at(op.Grad)), b.at(op.Out))
	case device.MaxPool:
		b.pool(maxPoolKernel, op.PoolShape, poolArgs{out: b.at(op.Out), x: b.at(op.X)})
	case device.MaxPoolGrad:
		b.pool(maxPoolGradientKernel, op.PoolShape, poolArgs{out: b.at(op.Out), x: b.at(op.X), gradient: b.at(op.Grad)})
	case device.Softmax:
		lanes := lanesFor(op.Cols)
		softmaxKernel.spread(b, op.Rows*lanes, softmaxArgs{
			out: b.at(op.Out), x: b.at(op.X), rows: u32(op.Rows), cols: i32(op.Cols), lanes: i32(lanes), log: flag(op.Log),
		})
	case device.CrossEntropy:
		b.score(crossEntropyKernel, op.Objective, scoreArgs{loss: b.at(op.Out)})
	case device.CrossEntropyGrad:
		b.score(crossEntropyGradientKernel, op.Objective, scoreArgs{gradient: b.at(op.Out), upstream: b.at(op.Grad)})
	case device.Accuracy:
		b.score(accuracyKernel, device.Objective{Scores: op.Scores}, scoreArgs{hits: b.at(op.Out)})
	case device.Tally:
		tallyKernel.spread(b, op.Models*warpSize, b.tally(op, b.at(op.Step)))
	case device.Gather:
		b.gather(b.batch(op, nil, b.at(op.Out)))
	case device.Warp:
		warpKernel.spread(b, op.Len(), warpArgs{
			out: b.at(op.Out), x: b.at(op.X), step: b.at(op.Step),
			length: u32(op.Len()), image: divisor(op.Len() / op.Batch), warp: warpOf(op),
		})
	case device.Update:
		updateKernel.spread(b, quads(op.Len), updateArgs{
			optimizer: b.optimizer(op, b.at(op.Step)), parameter: b.parameter(op), gradient: b.at(op.Grad), length: u32(op.Len),
		})
	case device.Advance:
		advanceKernel.spread(b, 1, advanceArgs{counter: b.at(op.Step), steps: 1})
	default:
		b.err = device.Unsupported(op)
	}
}

func (b *builder) mapped(k kernel[mapArgs], out, x device.Value, length int, args mapArgs) {
	args.out, args.a, args.length = b.at(out), b.at(x), u32(length)
	k.spread(b, quads(length), args)
}

// reduce cuts a fold into chunks where too few threads would each have many elements to take.
func (b *builder) reduce(out, x address, axis device.Axis, fn device.ReduceFn) {
	const perThread, longFold = 8, 64
	innerLanes := min(powerAbove(axis.Inner), warpSize)
	countLanes := min(powerAbove(ceilDiv(axis.Count, perThread)), blockThreads/innerLanes)
	blocksFor := func(chunks int) int {
		return ceilDiv(axis.Inner, innerLanes) * ceilDiv(axis.Outer*chunks, blockThreads/(innerLanes*countLanes))
	}
	chunks := 1
	if axis.Count > longFold*countLanes && fn != device.ArgMax {
		chunks = min(ceilDiv(2*b.gpu.multiprocessors, blocksFor(1)), axis.Count/(perThread*countLanes))
	}
	chunk := ceilDiv(axis.Count, chunks)
	chunks = ceilDiv(axis.Count, chunk)
	args := reduceArgs{
		out: out, x: x, function: i32(fn), outer: u32(axis.Outer), count: u32(axis.Count), inner: u32(axis.Inner),
		chunks: u32(chunks), chunk: u32(chunk), inner_lanes: u32(innerLanes), count_lanes: u32(countLanes),
	}
	reduceKernel.add(b, blocksFor(chunks), 8*blockThreads, &args)
	if chunks > 1 {
		args.out = b.workspace(axis.Outer * chunks * axis.Inner)
		b.reduce(out, args.out, device.Axis{Outer: axis.Outer, Count: chunks, Inner: axis.Inner}, fn)
	}
}

func (b *builder) matMul(op device.MatMul) {
	out, shape := b.at(op.Out), shape{a: b.at(op.A), b: b.at(op.B), m: op.M, n: op.N, k: op.K}
	switch {
	case op.TransA && op.TransB:
		b.forward(matmulTT.of(shape), plainLayer(out, 0))
	case op.TransA:
		b.weightGradient(matmulTN.of(shape), out)
	case op.TransB:
		b.backward(matmulNT.of(shape), plainLayer(0, out))
	default:
		b.forward(matmulNN.of(shape), plainLayer(out, 0))
	}
}

func (b *builder) pool(k kernel[poolArgs], s device.PoolShape, args poolArgs) {
	threads := s.Result().Len()
	args.length, args.pooling = u32(threads), poolingOf(s)
	if s.In.Channels%4 == 0 {
		threads /= 4
	}
	k.spread(b, threads, args)
}

func (b *builder) score(k kernel[scoreArgs], o device.Objective, args scoreArgs) {
	lanes := lanesFor(o.Outputs)
	args.objective, args.logits, args.labels, args.rows = b.objective(o, lanes), b.at(o.Logits), b.at(o.Labels), u32(o.Rows)
	k.spread(b, o.Rows*o.Models*lanes, args)
}

func batchBlocks(args batchArgs) int {
	return ceilDiv(int(args.order.batch)*int(args.quads.value), blockThreads)
}

func (b *builder) gather(args batchArgs) { gatherKernel.add(b, batchBlocks(args), 0, &args) }
