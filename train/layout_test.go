package train

import (
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/kiln/kiln/train/model"
)

func TestWeightsGoToTheirPlacesAndComeBack(t *testing.T) {
	r := rand.New(rand.NewPCG(5, 6))
	layouts := []layout{{places: 49, channels: 65, models: 1, outputs: 200}} // large enough to share among cores
	for range 50 {
		layouts = append(layouts, layout{places: 1 + r.IntN(2)*r.IntN(20), channels: 1 + r.IntN(20), models: 1 + r.IntN(3), outputs: 1 + r.IntN(140)})
	}
	for _, l := range layouts {
		l.Shape = model.Dims{l.outputs, l.channels, l.places}
		values := make([]float32, l.Shape.Len())
		for i := range values {
			values[i] = float32(i)
		}
		onDevice := l.toDevice(values)
		for i, v := range onDevice {
			output, input := i%l.outputs, i/l.outputs/l.models
			if want := (output*l.channels+input%l.channels)*l.places + input/l.channels; v != float32(want) {
				require.Failf(t, "a weight is misplaced", "%+v: element %d is %v, not %d", l, i, v, want)
			}
		}
		require.Equal(t, values, l.fromDevice(onDevice, l.models-1).Float32s())
	}
}
