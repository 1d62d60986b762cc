// Command library measures, for the scripts in bench, what can only be reached from Go. It prints one
// JSON object.
//
//	library peak                   the float32 operations a second that the cores can reach
//	library recipe PRESET          a preset's settings on MNIST
//	library time FEATURE RUN ROWS  the seconds and allocations of one use of a feature, with an MNIST model
package main

import (
	"encoding/json"
	"errors"
	"log"
	"os"

	"github.com/kiln/kiln/device/cpu"
	"github.com/kiln/kiln/mnist"
	"github.com/kiln/kiln/train"
)

func main() {
	log.SetFlags(0)
	answer, err := run(os.Args[1:])
	if err == nil {
		err = json.NewEncoder(os.Stdout).Encode(answer)
	}
	if err != nil {
		log.Fatal(err)
	}
}

func run(args []string) (any, error) {
	switch {
	case len(args) == 1 && args[0] == "peak":
		flops, err := cpu.Peak(cpu.Options{})
		return map[string]float64{"flops": flops}, err
	case len(args) == 2 && args[0] == "recipe":
		digits, err := mnist.Load()
		if err != nil {
			return nil, err
		}
		return train.Recipe{Preset: args[1]}.Resolve(digits)
	case len(args) == 4 && args[0] == "time":
		return timeFeature(args[1], args[2], args[3])
	}
	return nil, errors.New("usage: library peak | recipe PRESET | time FEATURE RUN ROWS")
}
