package read

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestWordsThatShareASlotKeepTheirOwnNumbers(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 2))
	var cache wordCache
	for range 5000 {
		number := rng.IntN(300)
		word := fmt.Sprintf([]string{"%d", "a%d end"}[number%2], number)
		cached, known := cache.slot(word)
		if !known {
			*cached = number
		}
		require.Equal(t, number, *cached)
	}
}
