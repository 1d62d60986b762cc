//go:build cuda

package train

import (
	"fmt"

	"github.com/kiln/kiln/device/cuda"
	"github.com/kiln/kiln/train/internal/memory"
)

const anyCard = cuda.Best

var (
	errNoGPU = cuda.ErrNoGPU
	openCard = cuda.Open
)

func cards() (list []Candidate) {
	found, err := cuda.Cards()
	if err != nil {
		return []Candidate{{Name: "cuda", Unusable: err}}
	}
	for _, card := range found {
		list = append(list, Candidate{
			Name: fmt.Sprint("cuda:", card.Ordinal), Unusable: card.Unusable,
			Description: fmt.Sprintf("%s, compute capability %s, %s free of %s",
				card.Name, card.Capability, memory.Format(card.FreeMemory), memory.Format(card.Memory)),
		})
	}
	return list
}
