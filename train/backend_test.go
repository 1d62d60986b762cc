//go:build !cuda

package train_test

// The tests that every back end must pass run on the CPU, or with the cuda tag on a card.
const (
	backEnd    = "cpu"
	randomNets = 300
	knownSteps = 10_000
)
