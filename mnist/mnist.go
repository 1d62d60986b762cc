// Package mnist holds the MNIST handwritten digits, embedded in the program, and downloads its
// relatives Fashion-MNIST and KMNIST.
//
// MNIST is the work of Yann LeCun, Corinna Cortes and Christopher J. C. Burges, and is licensed
// CC BY-SA 3.0.
package mnist

import (
	"embed"
	"errors"
	"fmt"
	"io"
	"sync"

	"github.com/kiln/kiln/device/pages"
	"github.com/kiln/kiln/train/data"
	"github.com/kiln/kiln/train/read/idx"
)

// ValidationRows is how many of the first training rows are set aside for validation by default.
const ValidationRows = 5000

//go:embed files/*.gz
var embedded embed.FS

// Load gives MNIST as 55,000 training, 5,000 validation and 10,000 test rows.
func Load() (data.Splits, error) {
	train, test, err := Unsplit()
	if err != nil {
		return data.Splits{}, err
	}
	return data.Splits{
		Train:      train.Slice(ValidationRows, train.Len()),
		Validation: train.Slice(0, ValidationRows),
		Test:       test,
		Name:       "mnist",
	}, nil
}

// Unsplit gives all 60,000 training rows, and the 10,000 test rows.
func Unsplit() (train, test *data.Dataset, err error) {
	var testErr error
	var group sync.WaitGroup
	group.Go(func() { test, testErr = Test() })
	train, err = part("train")
	group.Wait()
	return train, test, errors.Join(err, testErr)
}

// Test gives the 10,000 test rows alone.
func Test() (*data.Dataset, error) { return part("t10k") }

func part(prefix string) (*data.Dataset, error) {
	pixels, err := unzip(prefix + "-images-idx3-ubyte.gz")
	if err != nil {
		return nil, err
	}
	digits, err := unzip(prefix + "-labels-idx1-ubyte.gz")
	if err != nil {
		return nil, err
	}
	labels := make([]int32, len(digits))
	for i, digit := range digits {
		labels[i] = int32(digit)
	}
	return &data.Dataset{
		Encoding: data.Encoding{Shape: []int{28, 28, 1}, Pixels: true, FitDigits: true},
		Classes:  []string{"0", "1", "2", "3", "4", "5", "6", "7", "8", "9"},
		Pixels:   pixels,
		Labels:   labels,
	}, nil
}

func unzip(name string) ([]byte, error) {
	file, err := embedded.Open("files/" + name)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	array, err := idx.NewReader(file)
	if err != nil {
		return nil, fmt.Errorf("embedded %s: %w", name, err)
	}
	size := 1
	for _, n := range array.Shape {
		size *= n
	}
	values := pages.Make[byte](size)
	if _, err := io.ReadFull(array, values); err != nil {
		return nil, fmt.Errorf("embedded %s: %w", name, err)
	}
	return values, nil
}
