//go:build cuda

// Package kernels holds Kiln's CUDA C++, a file for each family of kernels, and embeds the machine
// code that "make gpu" builds from it. Package cuda loads and launches it.
package kernels

import "embed"

// The header is here because package cuda includes it, and Go's build cache does not follow an
// include to another folder.
//
//go:embed fatbin/*.fatbin arguments.h
var fatbins embed.FS

// Image returns the fatbin of a family: the kernels of the file with that name and ".cu".
func Image(family string) ([]byte, error) {
	return fatbins.ReadFile("fatbin/" + family + ".fatbin")
}
