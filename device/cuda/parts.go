//go:build cuda

package cuda

// The parts of kernels' arguments that describe operations. All three paths share them.

import (
	"math"

	"github.com/kiln/kiln/device"
	"github.com/kiln/kiln/device/random"
)

func dropoutOf(op device.Dropout, step address) dropoutPart {
	keep := 1 - float64(op.Rate)
	return dropoutPart{
		step: step, seed: u64(op.Seed), threshold: u32(random.Threshold(op.Rate)), keep: f32(keep), scale: f32(1 / keep),
	}
}

// plainLayer does nothing to a product but store it.
func plainLayer(out, gradient address) layerPart {
	return layerPart{out: out, gradient: gradient, pooling: poolingPart{size: divisor(1)}}
}

func poolingOf(s device.PoolShape) poolingPart {
	return poolingPart{
		size: divisor(s.Size), channels: divisor(s.In.Channels), rows: divisor(s.Result().Height), cols: divisor(s.Result().Width),
		height: u32(s.In.Height), width: u32(s.In.Width),
	}
}

// lanesFor is the number of threads that share a row of logits.
func lanesFor(cols int) int { return min(powerAbove(cols), warpSize) }

func (b *builder) objective(o device.Objective, lanes int) objectivePart {
	on, off := o.Targets()
	return objectivePart{
		weights: b.at(o.Weights), models: i32(o.Models), outputs: i32(o.Outputs),
		sigmoid: flag(o.Sigmoid), on: f32(on), off: f32(off), lanes: i32(lanes),
	}
}

func (b *builder) tally(op device.Tally, step address) tallyArgs {
	return tallyArgs{
		totals: b.at(op.Totals), loss: b.at(op.Loss), hits: b.at(op.Hits), step: step,
		limit: i64(op.Limit), rows: i32(op.Rows), models: i32(op.Models),
	}
}

func (b *builder) order(o device.Order) orderPart {
	return orderPart{step: b.at(o.Step), seed: u64(o.Seed), rows: u32(o.Rows), batch: u32(o.Batch), shuffle: flag(o.Shuffle)}
}

func (b *builder) dataset(op device.Gather) datasetPart {
	return datasetPart{
		data: b.at(op.Data), width: u32(op.Width), bytes: flag(b.plan.At(op.Data).Type == device.Byte),
		scale: f32(op.Scale), shift: f32(op.Shift),
	}
}

func warpOf(op device.Warp) warpPart {
	return warpPart{
		seed: u64(op.Seed), channels: divisor(op.Channels), width: divisor(op.Width), height: i32(op.Height),
		shift: f32(op.Shift), rotate: f32(op.Rotate), zoom: f32(op.Zoom), fill: f32(op.Fill),
	}
}

// batch describes a gather to out, through a warp if there is one.
func (b *builder) batch(op device.Gather, warp *device.Warp, out address) batchArgs {
	args := batchArgs{order: b.order(op.Order), quads: divisor(quads(op.Width)), inputs: b.dataset(op), out: out}
	if warp != nil {
		args.warp = warpOf(*warp)
	}
	return args
}

func (b *builder) parameter(op device.Update) parameterPart {
	p := parameterPart{values: b.at(op.Weights)}
	if op.Rule.States() > 0 {
		p.first = b.at(op.First)
	}
	if op.Rule.States() > 1 {
		p.second = b.at(op.Second)
	}
	return p
}

func (b *builder) optimizer(op device.Update, step address) optimizerPart {
	o := optimizerPart{
		step: step, rates: b.at(op.Rate), decays: b.at(op.Decay), rule: i32(op.Rule),
		beta1: f32(op.Beta1), beta2: f32(op.Beta2), rest1: f32(1 - op.Beta1), rest2: f32(1 - op.Beta2),
		log_beta1: f32(math.Log(op.Beta1)), log_beta2: f32(math.Log(op.Beta2)),
		epsilon: f32(op.Epsilon), tiny: device.TinyState, models: divisor(op.Models), cols: divisor(op.Cols),
	}
	// Every curve is a rise to the full rate, which may take no steps, and a fall, which may be level.
	s := op.Schedule
	peak, end := 0.0, float64(s.Steps)
	if s.Curve == device.OneCycle {
		peak, end = s.Warmup*float64(s.Steps)-1, end-1
	}
	o.rising = phasePart{end: f64(peak), per_step: f64(1 / peak), from: f32(s.Factor(0)), to: 1}
	o.falling = phasePart{end: f64(end), per_step: f64(1 / (end - peak)), from: 1, to: f32(s.Factor(s.Steps))}
	return o
}
