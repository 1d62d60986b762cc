package table

import (
	"math"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// The quick way through a record agrees with the library wherever it does not give up.
func FuzzParsePlain(f *testing.F) {
	for _, seed := range []string{`1,-2.50,x`, `"a,b",,007`, `0.12345678901234567,1700000000.1234567,-0`, `1.,"",5" disk`, `1;2,5;1.234`, `-0.1234567,1.12345678,2.123456789x`} {
		f.Add(seed, strings.Contains(seed, ";"))
	}
	f.Fuzz(func(t *testing.T, record string, european bool) {
		table, delimiter := &Table{decimal: '.'}, byte(',')
		if european {
			table.decimal, delimiter = ',', ';'
		}
		for range 3 {
			table.add(Field{Width: 1}, map[string]int{})
		}
		quick, slow := table.newBatch(), table.newBatch()
		quick.setLen(1)
		slow.setLen(1)
		quick.makeNumbers()
		if strings.ContainsAny(record, "\r\n") || !quick.parsePlain(0, record, delimiter) {
			return
		}
		cells := newSplitter(delimiter).split(record, 3)
		require.Len(t, cells, 3)
		for field, text := range cells {
			want, got := slow.number(0, field, text), quick.Numbers(field)[0]
			require.Equal(t, slow.Word(0, field), quick.Word(0, field))
			require.True(t, want == got || math.IsNaN(want) && math.IsNaN(got) || math.Abs(want-got) < 3e-16*math.Abs(want), "%v is not %v", got, want)
		}
	})
}
