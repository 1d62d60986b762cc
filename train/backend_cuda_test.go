//go:build cuda

package train_test

// The counts are as low as the stand-in driver needs.
const (
	backEnd    = "cuda"
	randomNets = 30
	knownSteps = 100
)
