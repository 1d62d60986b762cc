//go:build cuda

package cuda_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/kiln/kiln/device/cuda"
	"github.com/kiln/kiln/device/parity"
)

func TestOps(t *testing.T) {
	dev, err := cuda.Open(cuda.Best, func(s string) { t.Error(s) })
	require.NoError(t, err)
	for _, c := range parity.Cases() {
		if c.Heavy {
			continue
		}
		t.Run(c.String(), func(t *testing.T) {
			r, err := parity.Check(dev, c, true)
			require.NoError(t, err)
			t.Log(r.Kernels, r.Error)
		})
	}
}
