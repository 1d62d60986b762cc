package data_test

import (
	"fmt"
	"log"

	"github.com/kiln/kiln/train/data"
)

func ExamplePrepare() {
	heightsAndWeights := []float32{25, 4, 60, 30, 23, 5, 55, 25, 24, 3, 58, 28}
	rows, err := data.FromFeatures(heightsAndWeights, []string{"cat", "dog", "cat", "dog", "cat", "dog"})
	if err != nil {
		log.Fatal(err)
	}
	splits, err := data.Prepare(rows, nil, data.Holdout{Rows: 2})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(splits.Train.Classes, splits.Train.Counts(), splits.Validation.Counts())
	// Output: [cat dog] [2 2] [1 1]
}
