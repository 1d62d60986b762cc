package parity

import "github.com/kiln/kiln/device"

func images(batch, height, width, channels int) device.Images {
	return device.Images{Batch: batch, Height: height, Width: width, Channels: channels}
}

func (l *list) matMul() {
	for _, s := range []struct{ M, N, K int }{
		{1, 1, 1},
		{1, 37, 101},
		{37, 1, 101},
		{37, 101, 1},
		{7, 5, 3},
		{100, 10, 784},
		{784, 10, 100},
		{1031, 3, 259},
		{16, 16, 16},
		{17, 33, 65},
		{64, 64, 64},
		{65, 129, 33},
		{129, 132, 20},
		{3, 2, 4099},
		{257, 263, 521},
		{512, 384, 256},
		{50, 1024, 1031},
	} {
		for form, name := range []string{"A·B", "Aᵀ·B", "A·Bᵀ", "Aᵀ·Bᵀ"} {
			l.add("matmul", []any{name, s}, s.M*s.N*s.K, func(b *builder) device.Op {
				return device.MatMul{
					Out: b.out(s.M * s.N), A: b.signed(s.M * s.K), B: b.signed(s.K * s.N),
					M: s.M, N: s.N, K: s.K, TransA: form&1 != 0, TransB: form&2 != 0,
				}
			})
		}
	}
}

func (l *list) biasAdd() {
	for _, s := range matrices {
		n := s.Rows * s.Cols
		l.add("bias-add", s, n, func(b *builder) device.Op {
			return device.BiasAdd{Out: b.out(n), X: b.signed(n), Bias: b.signed(s.Cols), Rows: s.Rows, Cols: s.Cols}
		})
		l.add("bias-add-grad", s, n, func(b *builder) device.Op {
			return device.Reduce{Out: b.out(s.Cols), X: b.signed(n), Axis: device.Axis{Outer: 1, Count: s.Rows, Inner: s.Cols}}
		})
	}
}

func (l *list) conv() {
	for _, s := range []device.ConvShape{
		{In: images(1, 1, 1, 1), Filters: 1, KernelH: 1, KernelW: 1},
		{In: images(3, 13, 17, 1), Filters: 7, KernelH: 5, KernelW: 5},
		{In: images(2, 7, 5, 3), Filters: 17, KernelH: 3, KernelW: 3},
		{In: images(2, 6, 9, 5), Filters: 3, KernelH: 2, KernelW: 4},
		{In: images(1, 5, 5, 17), Filters: 65, KernelH: 5, KernelW: 5},
		{In: images(2, 8, 8, 16), Filters: 32, KernelH: 3, KernelW: 3},
		{In: images(5, 3, 11, 33), Filters: 4, KernelH: 1, KernelW: 1},
		{In: images(2, 2, 3, 2), Filters: 5, KernelH: 7, KernelW: 7},
		{In: images(3, 14, 14, 32), Filters: 64, KernelH: 5, KernelW: 5},
		{In: images(11, 32, 32, 3), Filters: 40, KernelH: 3, KernelW: 3},
	} {
		for _, s.Padded = range []bool{true, false} {
			if s.Result().Height > 0 {
				l.convolution(s)
			}
		}
	}
}

func (l *list) convolution(s device.ConvShape) {
	in, filter, result := s.In.Len(), s.FilterLen(), s.Result().Len()
	work := result * filter / s.Filters
	l.add("conv", s, work, func(b *builder) device.Op {
		return device.Conv{Out: b.out(result), X: b.signed(in), Filter: b.signed(filter), ConvShape: s}
	})
	l.add("conv-input-grad", s, work, func(b *builder) device.Op {
		return device.ConvInputGrad{Out: b.out(in), Grad: b.signed(result), Filter: b.signed(filter), ConvShape: s}
	})
	l.add("conv-filter-grad", s, work, func(b *builder) device.Op {
		return device.ConvFilterGrad{Out: b.out(filter), X: b.signed(in), Grad: b.signed(result), ConvShape: s}
	})
}

func (l *list) pool() {
	for _, s := range []device.PoolShape{
		{In: images(1, 1, 1, 1), Size: 1},
		{In: images(3, 13, 17, 7), Size: 2},
		{In: images(2, 8, 8, 32), Size: 2},
		{In: images(2, 11, 7, 17), Size: 3},
		{In: images(5, 17, 17, 1), Size: 17},
	} {
		in, result := s.In.Len(), s.Result().Len()
		l.add("max-pool", s, in, func(b *builder) device.Op {
			return device.MaxPool{Out: b.out(result), X: b.uniform(in, -2, 0.2), PoolShape: s}
		})
		l.add("max-pool-grad", s, in, func(b *builder) device.Op {
			return device.MaxPoolGrad{Out: b.out(in), X: b.whole(in, -4, 1), Grad: b.signed(result), PoolShape: s}
		})
	}
}
