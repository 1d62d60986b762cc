package table

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestARoughPageKeepsNumbersThatAreCloseTogether(t *testing.T) {
	near, apart := page{rough: true}, page{rough: true}
	setNumbers(&near, []float64{40.70001, 40.70003, 40.69998})
	setNumbers(&apart, []float64{0.5, -1.25, 3})
	assert.Equal(t, []float64{40.70001, 40.70003, 40.69998}, near.doubles)
	assert.Equal(t, []float32{0.5, -1.25, 3}, apart.floats)
}
