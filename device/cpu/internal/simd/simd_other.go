//go:build !amd64

package simd

func assembly() []*Set { return nil }
