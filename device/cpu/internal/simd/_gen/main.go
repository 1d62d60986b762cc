// Command _gen writes the assembly of package simd. Each kernel is described once, against the
// vectors of isa.go, and emitted for AVX-512 and for AVX2. It is a module of its own so that Kiln's
// users do not depend on avo. Run it with "go generate" in package simd.
package main

import (
	"errors"
	"log"
	"os"

	. "github.com/mmcloughlin/avo/build"
)

func main() {
	// Seen from another architecture, the package has its types and needs none of this output.
	if err := errors.Join(os.Chdir(".."), os.Setenv("GOARCH", "arm64")); err != nil {
		log.Fatal(err)
	}
	Package(".")
	for _, v := range []isa{avx512, avx2} {
		v.products()
		v.layouts()
		v.shuffle()
		v.gathers()
		v.scaling()
		v.widening()
		v.elementwise()
		v.softmax()
		v.pooling()
		v.transform()
		v.sample()
		v.updates()
	}
	prefetch()
	Generate()
}
