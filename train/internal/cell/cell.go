// Package cell reads the text of a table's cell as a number, a gap or a name.
package cell

import (
	"math"
	"strconv"
	"strings"
	"unicode"

	"golang.org/x/text/unicode/norm"
)

// Missing reports whether trimmed text stands for an absent value.
func Missing(text string) bool {
	switch text {
	case "", "?", "NA", "na", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NAN", "null", "Null", "NULL":
		return true
	}
	return false
}

// Number reads trimmed text as a spreadsheet shows numbers: "-1.5e3", "1,5", "1 234,5", "$1,234.50",
// "(3)", "3-", "12%". Only a form such as "1,234" or "1.234" can be read two ways. There, decimal says
// which of '.' and ',' is the decimal mark.
func Number(text string, decimal byte) (value float64, ok bool) {
	if text == "" {
		return 0, false
	}
	if decimal == '.' || !Ambiguous(text) {
		if first := text[0]; first > '9' && first < 0x80 && first|0x20 != 'i' { // a word, and not "inf"
			return 0, false
		}
		value, err := strconv.ParseFloat(text, 64)
		if err == nil || math.IsInf(value, 0) {
			return value, !strings.Contains(text, "_") // Go reads "18_25" as 1825
		}
	}

	scale := 1.0
	if inner, found := strings.CutPrefix(text, "("); found && strings.HasSuffix(inner, ")") {
		text, scale = inner[:len(inner)-1], -1
	}
	if rest, found := strings.CutSuffix(text, "%"); found {
		text, scale = rest, scale*100
	}
	text = strings.Replace(strings.TrimFunc(text, ornament), "−", "-", 1)
	if rest, found := strings.CutPrefix(text, "-"); found {
		text, scale = strings.TrimLeftFunc(rest, ornament), -scale
	} else if rest, found := strings.CutSuffix(text, "-"); found {
		text, scale = rest, -scale
	}
	text, exponent, scientific := strings.Cut(strings.Replace(strings.TrimPrefix(text, "+"), "E", "e", 1), "e")

	whole, fraction := text, ""
	at := strings.LastIndexAny(text, ".,")
	if at >= 0 && strings.IndexByte(text, text[at]) == at && (text[at] == decimal || !Ambiguous(text)) {
		whole, fraction = text[:at], text[at+1:]
	}
	if whole, ok = ungroup(whole); !ok || !digits(fraction) || whole+fraction == "" {
		return 0, false
	}
	if scientific {
		fraction += "e" + exponent
	}
	value, err := strconv.ParseFloat(whole+"."+fraction, 64)
	return value / scale, err == nil
}

// Ambiguous reports whether text has the form of "1,234" or "-12.345".
func Ambiguous(text string) bool {
	text = strings.TrimPrefix(text, "-")
	at := len(text) - 4
	return at >= 1 && at <= 3 && (text[at] == '.' || text[at] == ',') && text[0] != '0' && digits(text[:at]) && digits(text[at+1:])
}

func ornament(r rune) bool { return unicode.IsSpace(r) || unicode.Is(unicode.Sc, r) }

// ungroup drops the marks from digits that are grouped in thousands.
func ungroup(text string) (string, bool) {
	if digits(text) {
		return text, true
	}
	rest := strings.TrimLeft(text, "0123456789")
	lead := len(text) - len(rest)
	for _, mark := range []string{",", ".", " ", "\u00a0", "\u202f", "'", "’"} {
		tail := rest
		for len(tail) >= len(mark)+3 && strings.HasPrefix(tail, mark) && digits(tail[len(mark):][:3]) {
			tail = tail[len(mark)+3:]
		}
		if tail == "" && lead >= 1 && lead <= 3 {
			return strings.ReplaceAll(text, mark, ""), true
		}
	}
	return "", false
}

func digits(text string) bool {
	for i := range len(text) {
		if text[i]-'0' > 9 {
			return false
		}
	}
	return true
}

// Bare reports whether a number's value says all that its text does. That is not so for "007",
// "$5", "10%", "inf", or a whole number of more than 15 digits.
func Bare(text string) bool {
	first, last := text[0], text[len(text)-1]
	code := len(text) > 1 && (first == '0' || len(text) > 15) && digits(text)
	return !code && first >= '+' && first <= '9' && last >= '.' && last <= '9'
}

// Name is the one spelling of a class or category: "1" for " 1.0", "True" for "TRUE", composed
// accents for decomposed ones, and "" for a missing value.
func Name(text string, decimal byte) string {
	text = strings.TrimSpace(text)
	switch {
	case Missing(text):
		return ""
	case strings.EqualFold(text, "true"):
		return "True"
	case strings.EqualFold(text, "false"):
		return "False"
	}
	if value, ok := Number(text, decimal); ok && Bare(text) && !math.IsInf(value, 0) {
		return Format(value)
	}
	return norm.NFC.String(text)
}

// Format spells a number as a name. NaN is missing.
func Format(value float64) string {
	switch {
	case math.IsNaN(value):
		return ""
	case value == math.Trunc(value) && math.Abs(value) < 1<<63:
		return strconv.FormatInt(int64(value), 10)
	case value == float64(float32(value)):
		return strconv.FormatFloat(value, 'g', -1, 32) // 0.1 stored as a float32 is still "0.1"
	}
	return strconv.FormatFloat(value, 'g', -1, 64)
}
