package cell

import (
	"math"
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestNumberReadsSpreadsheetSpellings(t *testing.T) {
	for text, want := range map[string]float64{
		"0": 0, "-1.5e3": -1500, "+2": 2, ".5": 0.5, "1,5": 1.5, "-1,5E+02": -150, "0,125": 0.125, "1234,567": 1234.567,
		"1,234.5": 1234.5, "1.234,5": 1234.5, "1,234,567": 1234567, "1.234.567": 1234567, "1\u00a0234,5": 1234.5, "1'234": 1234,
		"$1,234.50": 1234.5, "-$3": -3, "$-3": -3, "3,50 €": 3.5, "(3)": -3, "3-": -3, "−3": -3, "12%": 0.12, "12,5 %": 0.125,
		"inf": math.Inf(1), "-1e999": math.Inf(-1),
	} {
		for _, decimal := range []byte{'.', ','} {
			got, ok := Number(text, decimal)
			assert.True(t, ok, text)
			assert.Equal(t, want, got, text)
		}
	}
	for _, text := range []string{"", "-", "$", "abc", "nan", "3+", "18_25", "1,2,3", "1.2.2024", "2024-01-02", "12 34", "1e", "5 kg", "e5", "()"} {
		_, ok := Number(text, '.')
		assert.False(t, ok, text)
	}
}

func TestDecimalMarkSettlesTwoWayNumbers(t *testing.T) {
	for text, want := range map[string][2]float64{"1,234": {1234, 1.234}, "-12.345": {-12.345, -12345}, "$1,234": {1234, 1.234}} {
		point, _ := Number(text, '.')
		comma, _ := Number(text, ',')
		assert.Equal(t, want, [2]float64{point, comma}, text)
	}
}

func TestNameHasOneSpelling(t *testing.T) {
	for text, want := range map[string]string{
		"1.0": "1", "-0": "0", "1e3": "1000", "0.10": "0.1", "007": "007", "12345678901234567890": "12345678901234567890",
		"TRUE": "True", "N/A": "", "Na": "Na", "Infinity": "Infinity", "e\u0301": "é", "-1": "-1", "10%": "10%",
	} {
		assert.Equal(t, want, Name(" "+text+"\t", '.'), text)
	}
	assert.Equal(t, "0.1", Format(float64(float32(0.1))))
}

func FuzzNumber(f *testing.F) {
	for _, seed := range []string{"1.5", "($1,234.50)", "1 234,5e-3%", "-", "0x1p-2"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if value, ok := Number(text, ','); ok {
			again, ok := Number(strconv.FormatFloat(value, 'g', -1, 64), '.')
			assert.True(t, ok)
			assert.Equal(t, value, again)
		}
	})
}
