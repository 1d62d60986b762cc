// Command reader reads a data set twice, as its peers in bench/loading.py do, and prints as JSON the seconds
// that each read took and the bytes that the rows hold.
package main

import (
	"context"
	"fmt"
	"log"
	"os"
	"runtime"
	"time"

	"github.com/kiln/kiln/train/read"
)

func main() {
	log.SetFlags(0)
	if len(os.Args) != 2 {
		log.Fatal("usage: reader PATH")
	}
	first, _ := timeRead(os.Args[1])
	runtime.GC() // as Python frees a peer's first result
	second, size := timeRead(os.Args[1])
	fmt.Printf("{\"first\": %g, \"second\": %g, \"bytes\": %d}\n", first, second, size)
}

func timeRead(path string) (seconds float64, size int64) {
	start := time.Now()
	splits, err := read.Splits(context.Background(), path, read.Options{})
	if err != nil {
		log.Fatal(err)
	}
	return time.Since(start).Seconds(), splits.Train.Size() + splits.Validation.Size() + splits.Test.Size()
}
