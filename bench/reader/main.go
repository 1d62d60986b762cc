// Command reader reads a data set once, for bench/loading.py, and prints as JSON the seconds that it
// took and the bytes that the rows hold.
package main

import (
	"context"
	"fmt"
	"log"
	"os"
	"time"

	"github.com/kiln/kiln/train/read"
)

func main() {
	log.SetFlags(0)
	if len(os.Args) != 2 {
		log.Fatal("usage: reader PATH")
	}
	start := time.Now()
	splits, err := read.Splits(context.Background(), os.Args[1], read.Options{})
	if err != nil {
		log.Fatal(err)
	}
	size := splits.Train.Size() + splits.Validation.Size() + splits.Test.Size()
	fmt.Printf("{\"seconds\": %g, \"bytes\": %d}\n", time.Since(start).Seconds(), size)
}
