package simd

import "golang.org/x/sys/cpu"

func assembly() (sets []*Set) {
	x := &cpu.X86
	if !x.HasAVX2 || !x.HasFMA || !x.HasBMI2 {
		return nil
	}
	if x.HasAVX512F && x.HasAVX512DQ && x.HasAVX512VL && x.HasAVX512BW {
		sets = append(sets, &avx512)
	}
	return append(sets, &avx2)
}

var avx512 = Set{
	Name: "avx512", Lanes: 16, Panel: 64,
	Dense: denseAVX512, Pooled: pooledAVX512, Sparse: sparseAVX512, Dots: dotsAVX512,
	Shuffle: shuffleAVX512, GatherFloats: gatherFloatsAVX512, GatherBytes: gatherBytesAVX512,
	AddFourRows: addFourRowsAVX512, Rescale: rescaleAVX512, Standardise: standardiseAVX512, Doubles: doublesAVX512,
	Widen: [...]func([]float32, []byte){
		widenUint8AVX512, widenInt8AVX512, widenUint16AVX512, widenInt16AVX512, widenFloat16AVX512,
	},
	GatherDotsFloats: gatherDotsFloatsAVX512, GatherDotsBytes: gatherDotsBytesAVX512,
	Copy: copyMatrixAVX512, Transpose: transposeAVX512, Compress: compressAVX512,
	Interleave: interleaveAVX512, Prefetch: prefetch,
	Unary: [...]func(dst, x []float32){
		unary[0], reluAVX512, sigmoidAVX512, tanhAVX512, expAVX512, logAVX512, sqrtAVX512,
	},
	Binary: [...]func(dst, a, b []float32){
		addAVX512, subAVX512, mulAVX512, divAVX512, maxAVX512, equalAVX512, greaterAVX512,
		reluGradAVX512, sigmoidGradAVX512, tanhGradAVX512,
	},
	Softplus: softplusAVX512, Affine: affineAVX512, Dropout: dropoutAVX512, Finite: finiteAVX512,
	AddScaled: addScaledAVX512,
	Softmax:   softmaxAVX512, Pool: poolAVX512, Unpool: unpoolAVX512, Sample: sampleAVX512, Transform: transformAVX512,
	Update:      [...]func(State, []float32, Step){sgdAVX512, momentumAVX512, adamAVX512, adamAVX512},
	Spin:        spinAVX512,
	SparseBands: sparseBandsAVX512, CompressBands: compressBandsAVX512,
}

var avx2 = Set{
	Name: "avx2", Lanes: 8, Panel: 16,
	Dense: denseAVX2, Pooled: pooledAVX2, Sparse: sparseAVX2, Dots: dotsAVX2,
	Shuffle: shuffleAVX2, GatherFloats: gatherFloatsAVX2, GatherBytes: gatherBytesAVX2,
	AddFourRows: addFourRowsAVX2, Rescale: rescaleAVX2, Standardise: standardiseAVX2, Doubles: doublesAVX2,
	Widen: [...]func([]float32, []byte){
		widenUint8AVX2, widenInt8AVX2, widenUint16AVX2, widenInt16AVX2, widenFloat16AVX2,
	},
	GatherDotsFloats: gatherDotsFloatsAVX2, GatherDotsBytes: gatherDotsBytesAVX2,
	Copy: copyMatrixAVX2, Transpose: transposeAVX2, Compress: compressAVX2,
	Interleave: interleaveAVX2, Prefetch: prefetch,
	Unary: [...]func(dst, x []float32){
		unary[0], reluAVX2, sigmoidAVX2, tanhAVX2, expAVX2, logAVX2, sqrtAVX2,
	},
	Binary: [...]func(dst, a, b []float32){
		addAVX2, subAVX2, mulAVX2, divAVX2, maxAVX2, equalAVX2, greaterAVX2,
		reluGradAVX2, sigmoidGradAVX2, tanhGradAVX2,
	},
	Softplus: softplusAVX2, Affine: affineAVX2, Dropout: dropoutAVX2, Finite: finiteAVX2,
	AddScaled: addScaledAVX2,
	Softmax:   softmaxAVX2, Pool: poolAVX2, Unpool: unpoolAVX2, Sample: sampleAVX2, Transform: transformAVX2,
	Update:      [...]func(State, []float32, Step){sgdAVX2, momentumAVX2, adamAVX2, adamAVX2},
	Spin:        spinAVX2,
	SparseBands: sparseBandsAVX2, CompressBands: compressBandsAVX2,
}
