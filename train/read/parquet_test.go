package read

import (
	"fmt"
	"math"
	"os"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/parquet-go/parquet-go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

type passenger struct {
	ID    int64     `parquet:"PassengerId"`
	Name  string    `parquet:"name,delta"`
	Age   *uint32   `parquet:"age,optional"`
	Fare  int64     `parquet:"fare,decimal(2:10)"`
	Port  *string   `parquet:"port,optional,dict"`
	Label string    `parquet:"label,dict"`
	Time  time.Time `parquet:"time"`
}

var passengers = []passenger{
	{ID: 1<<60 + 1, Name: "Ann", Age: new(uint32(22)), Fare: 725, Port: new("Cork"), Label: "yes"},
	{ID: 12, Name: "Bob", Age: new(uint32(38)), Fare: 107150, Port: new("Dover"), Label: "no"},
	{ID: 93, Name: "Cy", Fare: 805, Port: new("Cork"), Label: "no"},
	{ID: 44, Name: "Di", Age: new(uint32(35)), Fare: 5310, Port: new("Dover"), Label: "yes"},
	{ID: 25, Name: "Ed", Age: new(uint32(54)), Fare: 5175, Label: "no"},
	{ID: 66, Name: "Flo", Age: new(uint32(2)), Fare: 2150, Port: new("Cork"), Label: "yes"},
}

func TestParquetGivesTheSameRowsAsCSV(t *testing.T) {
	files{
		"t.csv":                       people,
		"t.parquet":                   parquetFile(passengers, parquet.MaxRowsPerRowGroup(4)),
		"hub/data/train-0000.parquet": parquetFile(passengers[:2]),
		"hub/data/train-0001.parquet": parquetFile(passengers[2:]),
		"hub/data/test-0000.parquet":  parquetFile(passengers[:1]),
		"hub/README.md":               "",
	}.write(t)
	want, _ := load(t, "t.csv", Options{})
	for _, path := range []string{"t.parquet", "hub"} {
		got, _ := load(t, path, Options{})
		assert.Equal(t, want.Train.Fingerprint(), got.Train.Fingerprint(), path)
		assert.Equal(t, "id text number number category label ignored", roles(got.Train))
	}
	got, err := classify(t, modelOf(want), "hub")
	require.NoError(t, err)
	assert.Equal(t, []string{"1152921504606846977"}, got.Names)
}

type embedded struct {
	Vector []float32 `parquet:"vector,list"`
	Tokens []int32   `parquet:"tokens,list"`
	Label  bool      `parquet:"label"`
}

func TestAListColumnIsAnEmbedding(t *testing.T) {
	var rows []embedded
	var want []float64
	for i := range 3000 {
		rows = append(rows, embedded{[]float32{float32(i), 0.5, float32(i % 7)}, make([]int32, i%3), i%2 == 0})
		want = append(want, float64(i), 0.5, float64(i%7))
	}
	files{"e.parquet": parquetFile(rows, parquet.PageBufferSize(1000))}.write(t)
	splits, _ := load(t, "e.parquet", Options{Ignore: []string{"tokens"}})
	assert.InDeltaSlice(t, want, raw(splits.Train), 1e-3)
	assert.Equal(t, []string{"False", "True"}, splits.Train.Classes)
	assert.ErrorContains(t, failure(t, "e.parquet", Options{}), `column "tokens"`)
}

type huggingImage struct {
	Image struct {
		Bytes []byte `parquet:"bytes,optional"`
		Path  string `parquet:"path,optional"`
	} `parquet:"image"`
	Label int64 `parquet:"label"`
}

func TestHuggingFaceImagesAndClassNames(t *testing.T) {
	rows := make([]huggingImage, 4)
	for i, label := range []int64{0, 1, -1, 1} {
		rows[i].Image.Bytes, rows[i].Label = []byte(pngFile(flat(2, 1, byte(i)))), label
	}
	rows[3].Image.Bytes = []byte("junk")
	files{"i.parquet": parquetFile(rows, parquet.KeyValueMetadata("huggingface", `{"info":{"features":{"label":{"names":["shirt","bag"]}}}}`))}.write(t)
	require.ErrorContains(t, failure(t, "i.parquet", Options{}), "i.parquet, row 4: it is not a PNG")

	splits, _ := load(t, "i.parquet", Options{SkipBad: true})
	assert.True(t, splits.Photos)
	assert.Equal(t, []byte{0, 0, 1, 1}, splits.Train.Pixels)
	assert.Equal(t, []string{"bag", "shirt"}, splits.Train.Classes)
	assert.Equal(t, []int32{1, 0}, splits.Train.Labels)
}

func TestOnlyPlainNumbersTakeHuggingFaceNames(t *testing.T) {
	type row struct {
		X     float64 `parquet:"x"`
		Label string  `parquet:"label"`
	}
	names := parquet.KeyValueMetadata("huggingface", `{"info":{"features":{"label":{"names":["a","b","c"]}}}}`)
	files{"t": parquetFile([]row{{0.5, "0"}, {1.5, "2"}, {0.25, "02"}}, names)}.write(t)
	splits, _ := load(t, "t", Options{})
	assert.Equal(t, []string{"02", "a", "c"}, splits.Train.Classes)
}

// columnsFile saves optional float64 or int64 columns in small pages. A nil cell is a gap.
func columnsFile(header []string, rows [][]any, dictionary bool, options ...parquet.WriterOption) string {
	group := parquet.Group{}
	for i, name := range header {
		node := parquet.Leaf(parquet.DoubleType)
		if _, whole := rows[0][i].(int); whole {
			node = parquet.Leaf(parquet.Int64Type)
		}
		if dictionary {
			node = parquet.Encoded(node, &parquet.RLEDictionary)
		}
		group[name] = parquet.Optional(node)
	}
	var out strings.Builder
	writer := parquet.NewWriter(&out, append(options, parquet.NewSchema("", group), parquet.PageBufferSize(256))...)
	for _, row := range rows {
		values := make(parquet.Row, len(row))
		for i, v := range row {
			if values[i] = parquet.NullValue().Level(0, 0, i); v != nil {
				values[i] = parquet.ValueOf(v).Level(0, 1, i)
			}
		}
		must(writer.WriteRows([]parquet.Row{values}))
	}
	must(0, writer.Close())
	return out.String()
}

func TestWideParquetGivesTheSameRowsAsCSV(t *testing.T) {
	for name, c := range map[string]struct {
		columns int
		odd     any // one late cell
		pixels  bool
	}{
		"pixels": {784, 7, true}, "too bright": {784, 256, false}, "a gap": {784, nil, false},
		"floats": {70, 1.7e9 + 0.5, false},
	} {
		header, rows := []string{"label"}, make([][]any, 260)
		for i := range c.columns {
			header = append(header, fmt.Sprintf("x%03d", i))
		}
		for row := range rows {
			rows[row] = append(rows[row], row%3)
			for i := range c.columns {
				if rows[row] = append(rows[row], row*i%256); c.columns < 784 {
					rows[row][1+i] = float64(row*i%251)/7 + 0.01
				}
			}
		}
		rows[200][41] = c.odd
		text := rowsOf(strings.Join(header, " "), len(rows), func(i int) string { return strings.Trim(fmt.Sprint(rows[i]), "[]") })
		files{
			"csv":     strings.NewReplacer(" ", ",", "<nil>", "").Replace(text),
			"parquet": columnsFile(header, rows, name != "a gap", parquet.DataPageVersion(1+len(name)%2), parquet.Compression(&parquet.Snappy)),
		}.write(t)
		want, _ := load(t, "csv", Options{})
		got, _ := load(t, "parquet", Options{})
		assert.Equal(t, want.Train.Fingerprint(), got.Train.Fingerprint(), name)
		assert.Equal(t, c.pixels, got.Train.Encoding.Pixels, name)
	}
}

func TestNaNIsAGapThoughStatisticsPassOverIt(t *testing.T) {
	files{"t": columnsFile([]string{"a", "label"}, [][]any{{1.5, 0}, {math.NaN(), 1}, {2.5, 1}}, false)}.write(t)
	splits, _ := load(t, "t", Options{})
	assert.InDeltaSlice(t, []float64{1.5, 0, 2, 1, 2.5, 0}, raw(splits.Train), 1e-6)
}

func TestStatisticsOfUnlabelledRowsDecideNothing(t *testing.T) {
	for name, label := range map[string]any{"labelled": 1, "unlabelled": nil} {
		rows := [][]any{{1.0, 0.5, 0}, {2.0, 2.25, 1}, {3.0, 0.75, 0}, {4.0, 1.5, 1}, {5.0, 2.5, 0}, {5.5, nil, label}}
		text := rowsOf("a b label", len(rows), func(i int) string { return strings.Trim(fmt.Sprint(rows[i]), "[]") })
		files{
			"csv":     strings.NewReplacer(" ", ",", "<nil>", "").Replace(text),
			"parquet": columnsFile([]string{"a", "b", "label"}, rows, false),
		}.write(t)
		want, _ := load(t, "csv", Options{})
		got, _ := load(t, "parquet", Options{})
		assert.Equal(t, want.Train.Encoding, got.Train.Encoding, name)
		assert.Equal(t, label != nil, got.Train.Encoding.Columns[1].Marked, name)
	}
}

func TestADamagedPageIsRefused(t *testing.T) {
	files{"t": strings.Replace(parquetFile(passengers), little(int64(5310)), little(int64(5311)), 1)}.write(t)
	assert.EqualError(t, failure(t, "t", Options{}), `t: column "fare" is damaged: a page's checksum is wrong`)
}

func TestShardsMustHaveTheSameColumns(t *testing.T) {
	files{"d/a.parquet": parquetFile(passengers), "d/b.parquet": parquetFile([]embedded{{}})}.write(t)
	assert.ErrorContains(t, failure(t, "d", Options{}), "are not those of the first shard")
}

func TestHugeCountsInParquetAreNotAllocated(t *testing.T) {
	files{}.write(t)
	sound := parquetFile(passengers, parquet.Compression(&parquet.Snappy), parquet.DataPageVersion(1))
	for at := range sound {
		damaged := []byte(sound)
		copy(damaged[at:], "\xfe\xff\xff\x7f") // 2²⁸, as a count or the start of a list
		require.NoError(t, os.WriteFile("t.parquet", damaged, 0o600))
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		_, err := Splits(t.Context(), "t.parquet", Options{})
		runtime.ReadMemStats(&after)
		require.Less(t, after.TotalAlloc-before.TotalAlloc, uint64(32<<20), "byte %d: %v", at, err)
	}
}

// Arrow gives a column no type in a shard where it has only gaps.
func TestAColumnWithNoTypeInTheFirstShardIsRead(t *testing.T) {
	type early struct {
		X     float64 `parquet:"x"`
		Label string  `parquet:"label"`
	}
	type late struct {
		Label string    `parquet:"label"`
		Port  string    `parquet:"port"`
		Time  time.Time `parquet:"time"`
		X     float64   `parquet:"x"`
	}
	untyped := parquet.Optional(parquet.Leaf(parquet.NullType))
	schema := parquet.NewSchema("", parquet.Group{"label": parquet.String(), "port": untyped, "time": untyped, "x": parquet.Leaf(parquet.DoubleType)})
	var first strings.Builder
	writer := parquet.NewWriter(&first, schema)
	for _, row := range []early{{1, "a"}, {5, "b"}} {
		gap := parquet.NullValue()
		must(writer.WriteRows([]parquet.Row{{parquet.ValueOf(row.Label).Level(0, 0, 0), gap.Level(0, 0, 1), gap.Level(0, 0, 2), parquet.ValueOf(row.X).Level(0, 0, 3)}}))
	}
	require.NoError(t, writer.Close())
	files{
		"t.csv":       "label,port,x\na,,1\nb,,5\na,Cork,2\nb,Dover,7\nb,Cork,3\n",
		"d/0.parquet": first.String(),
		"d/1.parquet": parquetFile([]late{{Label: "a", Port: "Cork", X: 2}, {Label: "b", Port: "Dover", X: 7}, {Label: "b", Port: "Cork", X: 3}}),
	}.write(t)
	want, _ := load(t, "t.csv", Options{})
	got, _ := load(t, "d", Options{})
	assert.Equal(t, "label category ignored number", roles(got.Train))
	assert.Equal(t, want.Train.Fingerprint(), got.Train.Fingerprint())
}

func TestParquetColumnsMayShareAName(t *testing.T) {
	type row struct {
		First  float64 `parquet:"size_a"`
		Second float64 `parquet:"size_b"`
		Label  string  `parquet:"label"`
	}
	file := parquetFile([]row{{1.5, 9, "a"}, {5, 2.5, "b"}, {2, 7, "a"}, {7, 1, "b"}})
	files{
		"csv":     "size_a,size_a,label\n1.5,9,a\n5,2.5,b\n2,7,a\n7,1,b\n",
		"parquet": strings.ReplaceAll(file, "size_b", "size_a"),
	}.write(t)
	want, _ := load(t, "csv", Options{})
	got, _ := load(t, "parquet", Options{})
	assert.Equal(t, want.Train.Fingerprint(), got.Train.Fingerprint())
}
