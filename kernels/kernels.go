//go:build cuda

// Package kernels holds Kiln's CUDA C++, a file for each family of kernels, and embeds the machine
// code that "make gpu" builds from it. Package cuda loads and launches it.
package kernels

import "embed"

//go:embed fatbin/*.fatbin
var fatbins embed.FS

// Image returns the fatbin of a family: the kernels of the file with that name and ".cu".
func Image(family string) ([]byte, error) {
	return fatbins.ReadFile("fatbin/" + family + ".fatbin")
}
