package read

import (
	"fmt"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"testing"
	"unicode/utf16"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kiln/kiln/train/data"
)

const people = `PassengerId,name,age,fare,port,label
71,Ann,22,7.25,Cork,yes
12,Bob,38,1071.5,Dover,no
93,Cy,,8.05,Cork,no
44,Di,35,53.1,Dover,yes
25,Ed,54,51.75,,no
66,Flo,2,21.5,Cork,yes
`

func roles(d *data.Dataset) string {
	var list []string
	for _, c := range d.Encoding.Columns {
		list = append(list, string(c.Role))
	}
	return strings.Join(list, " ")
}

func TestATableIsEncodedByItsColumnsRoles(t *testing.T) {
	files{"t.csv": people}.write(t)
	splits, notes := load(t, "t.csv", Options{})
	d := splits.Train
	assert.Empty(t, notes)
	assert.Equal(t, []string{"no", "yes"}, d.Classes)
	assert.Equal(t, []int32{1, 0, 0, 1, 0, 1}, d.Labels)
	assert.InDeltaSlice(t, []float64{22, 0, 7.25, 0, 1, 0, 38, 0, 1071.5, 0, 0, 1, 30.2, 1, 8.05, 0, 1, 0}, raw(d)[:18], 1e-4)
	assert.Equal(t, `6 training rows of 6 features, from 3 columns
2 classes: no (3), yes (3)
  label: label
  number: age (some missing), fare
  category: port (3)
  left out, id: PassengerId
  left out, text with too many values: name
`, Describe(splits))
}

func TestOrdinaryVariantsGiveTheSameRows(t *testing.T) {
	replace := func(pairs ...string) string { return strings.NewReplacer(pairs...).Replace(people) }
	variants := files{
		"clean":          people,
		"CRLF":           replace("\n", "\r\n"),
		"CR":             replace("\n", "\r"),
		"no last break":  strings.TrimSpace(people),
		"blank lines":    "\n" + replace("\n", "\n\n,,,,,\n"),
		"marked UTF-8":   "\ufeff" + people,
		"UTF-16":         little(utf16.Encode([]rune("\ufeff" + replace(",", "\t")))),
		"decimal commas": replace(",", ";", "1071.5", "1.071,5", ".", ","),
		"spaces":         replace(",", " , "),
		"all quoted":     regexp.MustCompile(`[^,\n]+`).ReplaceAllString(people, `"$0"`),
		"bare quotes":    replace("Ann", `5" Ann`, "Bob", `"Big" Bob`, "Cy", `"Cy "the" Red"`),
		"line in a cell": replace("Ann", "\"Ann,\n\n\"\"Annie\"\"\""),
		"title":          "Passengers, as of today\n\n" + people,
		"padded title":   "Passengers,,,,,\n" + people,
		"separator line": "sep=;\n" + replace(",", ";"),
		"last commas":    replace("\n", ",\n"),
		"row names":      replace("PassengerId,", ""),
		"unnamed index":  replace("PassengerId", ""),
		"gaps":           replace("Cy,", "Cy,N/A", ",,no", ",?,no"),
		"money":          replace("1071.5", `"$1,071.50"`),
		"no label":       people + "99,Total,151,1213.15,Bergen,\n",
		"gzipped":        gzipped(people),
	}
	variants.write(t)
	want, _ := load(t, "clean", Options{})
	for name := range variants {
		got, _ := load(t, name, Options{})
		assert.Equal(t, want.Train.Fingerprint(), got.Train.Fingerprint(), name)
	}
	_, notes := load(t, "no label", Options{})
	assert.Contains(t, notes, "skipped 1 row with no label")
}

// rowsOf makes a table from a function of the row's number.
func rowsOf(header string, n int, row func(i int) string) string {
	lines := []string{header}
	for i := range n {
		lines = append(lines, row(i))
	}
	return strings.Join(lines, "\n")
}

func TestColumnsGetTheirRoles(t *testing.T) {
	cells := map[rune]func(i int) string{
		'f': func(i int) string { return fmt.Sprint(float64(i*7%11) + 0.5) },
		'c': func(i int) string { return fmt.Sprint(i % 3) },
		'w': func(i int) string { return []string{"red", "blue"}[i/2%2] },
		'g': func(i int) string { return []string{"red", "blue", ""}[i/2%3] },
		'n': func(i int) string { return fmt.Sprint(100 + i + i/10) },
		'u': func(i int) string { return fmt.Sprint(i * 37 % 101) },
		'k': func(i int) string { return []string{"0", "1", "2", "3+"}[i%4] },
		'0': func(int) string { return "0" },
		'-': func(int) string { return "" },
	}
	for _, c := range []struct{ header, columns, want string }{
		{"a,b,c", "ffc", "number number label"},
		{"", "ffc", "number number label"},
		{"", "cfu", "label number number"},
		{"", "0fc", "number number label"},
		{"", "wgf", "label category number"},
		{"0,1,2,3", "fffc", "number number number label"},
		{"a,Target,c", "cwc", "number label number"},
		{"row,a,b,c", "nufw", "id number number label"},
		{"id,kind,a,", "uwf-", "id label number empty"},
		{"id,a,b,c", "ucfw", "id number number label"},
		{"user_id,OrderID,paid,COVID,label", "uuuuc", "id id number number label"},
		{"children,2019,2020,kind", "kuuw", "the label with --label"},
		{"children,2019,label", "kuw", "category number label"},
		{"a,b,c", "cfw", `it could be column "a", "c"`},
		{"id,survived,fare,port", "ucfg", `it could be column "survived", "port"`},
		{"a,b,c", "fcu", `it could be column "b"`},
		{"label,a,target", "cfc", `may be "label" or "target"`},
	} {
		files{"t": rowsOf(c.header, 40, func(i int) string {
			var row []string
			for _, kind := range c.columns {
				row = append(row, cells[kind](i))
			}
			return strings.Join(row, ",")
		})}.write(t)
		splits, err := Splits(t.Context(), "t", Options{Validation: "0"})
		if err != nil {
			require.ErrorContains(t, err, c.want, "%v", c)
			require.ErrorAs(t, err, new(*UsageError))
			continue
		}
		assert.Equal(t, c.want, roles(splits.Train), "%v", c)
		assert.Equal(t, 40, splits.Train.Len(), "%v", c)
	}
}

func TestLabelAndIgnoreOptions(t *testing.T) {
	files{"t.csv": people}.write(t)
	splits, _ := load(t, "t.csv", Options{Label: "PORT", Ignore: []string{"age", "4"}})
	assert.Equal(t, "id text ignored ignored label category", roles(splits.Train))
	assert.Equal(t, 5, splits.Train.Len())
	for _, options := range []Options{{Label: "nothing"}, {Ignore: []string{"nothing"}}, {Validation: "1.5"}, {Validation: "5"}, {ImageSize: "8"}, {Labels: "t.csv"}} {
		require.ErrorAs(t, failure(t, "t.csv", options), new(*UsageError), "%+v", options)
	}
}

func TestBrokenTablesNameThePlaceAndCause(t *testing.T) {
	for want, content := range map[string]string{
		`t, line 5, column "fare": "lots" is not a number`:    strings.Replace(people, "53.1", "lots", 1),
		`t, line 5: column "fare" is infinite`:                strings.Replace(people, "53.1", "-inf", 1),
		`t, line 5: column "fare" is 1e+300, which is too`:    strings.Replace(people, "53.1", "1e300", 1),
		"t, line 7: the table has 6 columns, but this row":    people[:len(people)-8],
		"t, line 2: the table has 7 columns, but this row":    "extra," + people,
		"t, line 3: a quote opens a cell and is never closed": strings.Replace(people, "Bob", `"Bob`, 1),
		`t, line 2: this is not UTF-8 text; save the table`:   strings.Replace(people, "Ann", "Zo\xeb", 1),
		"t is a workbook":                         "\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1",
		"t is a workbook or a zip archive":        strings.ReplaceAll(npz(0, files{"sheet": ""}), ".npy", ".xml"),
		"t is empty":                              "\n\n",
		"t has a header but no rows":              "a,label\n",
		"t is cut off":                            gzipped(people)[:90],
		`no labelled rows: column "label" is`:     "a,b,label\n1,2,\n3,4,\n",
		"at least two classes":                    "a,label\n1,x\n2,x\n",
		"has no column to learn from":             "id,label\n1,x\n2,y\n",
		"separated by commas, semicolons or tabs": "1 2 a\n3 4 b\n5 6 b\n",
		`"1.234" may be a fraction or thousands`:  "a;label\n1.234;x\n999;y\n",
		"measurements, not classes":               rowsOf("a,label", 99, func(i int) string { return fmt.Sprintf("%d,%d.5", i%7, i) }),
	} {
		files{"t": content}.write(t)
		assert.ErrorContains(t, failure(t, "t", Options{}), want)
	}
}

func TestSuspectColumnsAreNoted(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	files{"t": rowsOf("noise,code,score,refund,town,label", 200, func(i int) string {
		return fmt.Sprintf("%v,%s,%v,%s,%s,%d", random.Float64(), []string{"a", "b", "c", "d"}[i%4],
			float64(i%2)+random.Float64(), []string{"", fmt.Sprint(random.NormFloat64())}[i%2], []string{"Cork", "cork", "Dover"}[i%3], i%2)
	})}.write(t)
	_, notes := load(t, "t", Options{})
	assert.Equal(t, []string{`--ignore "code"`, `--ignore "score"`, `--ignore "refund"`}, regexp.MustCompile(`--ignore.*`).FindAllString(notes, -1))
	assert.Contains(t, notes, `"Cork" and "cork" look alike`)
}

func TestLargeNumbersKeepTheirDetail(t *testing.T) {
	files{"t": "time,label\n1700000000.25,a\n1700000000.75,b\n"}.write(t)
	splits, _ := load(t, "t", Options{})
	assert.Equal(t, []float32{-1, 1}, splits.Train.Features)
}

func TestValidationRowsDoNotMoveTheMean(t *testing.T) {
	files{"t": rowsOf("a,label", 50, func(i int) string { return fmt.Sprintf("%s,%d", []string{fmt.Sprint(i * i), ""}[min(i%7/6, 1)], i%2) })}.write(t)
	splits, _ := load(t, "t", Options{Validation: "0.5"})
	var present []float64
	for row := range slices.Chunk(raw(splits.Train), 2) {
		if row[1] == 0 {
			present = append(present, row[0])
		}
	}
	mean := 0.0
	for _, v := range present {
		mean += v / float64(len(present))
	}
	assert.InDelta(t, mean, splits.Train.Encoding.Mean[0], 1e-3)
	for row := range slices.Chunk(splits.Validation.Features, 2) {
		assert.True(t, row[1] == 0 || row[0] == 0, "a gap becomes the mean")
	}
}

func TestOtherTablesAreMatchedToTheModel(t *testing.T) {
	files{
		"train":     people,
		"shuffled":  "label,extra,PORT,fare,age\nno,1,Dover,1071.5,38\nmaybe,1,Bergen,,\n",
		"inputs":    "38,1071.5,Dover\n",
		"all":       "12,Bob,38,1071.5,Dover,no\n",
		"no label":  "PassengerId,age,fare,port\n007,38,1071.5,Dover\n",
		"lacking":   "age,port\n38,Dover\n",
		"too short": "38,1071.5\n",
		"header":    "age,fare,port\n",
		"stray":     "age,fare,port\nold,1,Cork\n",
	}.write(t)
	splits, notes := load(t, "train", Options{Test: "shuffled"})
	bob := splits.Train.Features[6:12]
	assert.InDeltaSlice(t, slices.Concat(bob, []float32{0, 1, 0, 0, 0, 0}), splits.Test.Features, 1e-6)
	assert.Equal(t, []int32{0, data.Unseen}, splits.Test.Labels)
	assert.Contains(t, notes, `never saw the label of 1 row ("maybe")`)

	for path, name := range map[string]string{"shuffled": "1", "inputs": "1", "all": "12", "no label": "007"} {
		got, err := classify(t, modelOf(splits), path)
		require.NoError(t, err, path)
		assert.Equal(t, name, got.Names[0], path)
		assert.InDeltaSlice(t, bob, got.Rows[:6], 1e-6, path)
	}
	for path, want := range map[string]string{
		"lacking":   `lacks 1 of the 3 columns that the model takes: "fare"`,
		"too short": "it has 2 values in a row, but the model takes 3",
		"stray":     `line 2, column "age": "old" is not a number`,
	} {
		_, err := classify(t, modelOf(splits), path)
		require.ErrorContains(t, err, want)
	}
	none, err := classify(t, modelOf(splits), "header")
	require.NoError(t, err)
	assert.Empty(t, none)
	_, err = Labelled(t.Context(), "no label", modelOf(splits))
	assert.ErrorAs(t, err, new(*UsageError))
}

func TestAnExistingEncodingIsKept(t *testing.T) {
	files{"first": people, "second": strings.ReplaceAll(people, "22", "99"), "other": strings.ReplaceAll(people, "yes", "ja")}.write(t)
	first, _ := load(t, "first", Options{})
	second, _ := load(t, "second", modelOf(first))
	assert.Equal(t, first.Train.Encoding, second.Train.Encoding)
	assert.InDeltaSlice(t, first.Train.Features[6:], second.Train.Features[6:], 1e-6)
	options := modelOf(first)
	options.Ignore = []string{"name", "fare"}
	require.EqualError(t, failure(t, "second", options), `--ignore: the model reads column "fare"`)
	assert.ErrorContains(t, failure(t, "other", modelOf(first)), `its 2 classes ("ja", "no") are not the model's 2 ("no", "yes")`)
}
