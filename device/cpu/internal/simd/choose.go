package simd

import (
	"cmp"
	"fmt"
	"os"
	"strings"
)

// Choose gives the set of a name. If that is empty, the environment variable KILN_CPU names it, and if
// that is empty too, it is the fastest.
func Choose(name string) (*Set, error) {
	name = cmp.Or(name, os.Getenv("KILN_CPU"))
	var names []string
	for _, set := range Available() {
		if name == "" || name == set.Name {
			return set, nil
		}
		names = append(names, set.Name)
	}
	return nil, fmt.Errorf("this processor has no instruction set %q: KILN_CPU may be %s", name, strings.Join(names, ", "))
}
