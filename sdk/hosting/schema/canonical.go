package schema

import (
	"bytes"
	"cmp"
	"strconv"

	"github.com/go-json-experiment/json/jsontext"
)

// Canonical returns the one spelling of a JSON value: compact, with members in
// order. It is RFC 8785's, except that no number is rounded. Stored digests
// depend on it, so it can never change.
func Canonical(text []byte) ([]byte, error) {
	value := jsontext.Value(bytes.Clone(text))
	if err := value.Canonicalize(jsontext.CanonicalizeRawInts(false), jsontext.CanonicalizeRawFloats(false)); err != nil {
		return nil, err
	}
	var respelled []byte
	copied := 0
	for i := 0; i < len(value); i++ {
		switch c := value[i]; {
		case c == '"':
			for i++; value[i] != '"'; i++ {
				if value[i] == '\\' {
					i++
				}
			}
		case c == '-' || '0' <= c && c <= '9':
			number := value[i : len(value)-len(bytes.TrimLeft(value[i:], "0123456789+-.eE"))]
			if !isPlainInteger(number) || string(number) == "-0" {
				respelled, copied = appendNumber(append(respelled, value[copied:i]...), number), i+len(number)
			}
			i += len(number) - 1
		}
	}
	if respelled == nil {
		return value, nil
	}
	return append(respelled, value[copied:]...), nil
}

func isPlainInteger(number []byte) bool { return !bytes.ContainsAny(number, ".eE") }

// decimal is the exact value of a JSON number: 0.digits times ten to the point.
type decimal struct {
	negative bool
	digits   string // with no zero at either end
	point    int
}

// readDecimal fails only for an exponent of more than nine digits.
func readDecimal(number []byte) (d decimal, ok bool) {
	number, d.negative = bytes.CutPrefix(number, []byte("-"))
	var exponent int64
	var err error
	if e := bytes.IndexAny(number, "eE"); e >= 0 {
		exponent, err = strconv.ParseInt(string(number[e+1:]), 10, 31)
		number = number[:e]
	}
	whole, fraction, _ := bytes.Cut(number, []byte("."))
	digits := bytes.TrimLeft(append(bytes.Clone(whole), fraction...), "0")
	if len(digits) == 0 {
		return decimal{}, true
	}
	d.digits, d.point = string(bytes.TrimRight(digits, "0")), len(digits)-len(fraction)+int(exponent)
	return d, err == nil
}

func isInteger(number []byte) bool {
	if isPlainInteger(number) {
		return true
	}
	d, ok := readDecimal(number)
	return ok && d.point >= len(d.digits)
}

func sameNumber(a, b []byte) bool {
	x, okX := readDecimal(a)
	y, okY := readDecimal(b)
	return okX && okY && x == y
}

// compareLarge orders two numbers of one sign, neither of them zero.
func compareLarge(a, b []byte) int {
	x, _ := readDecimal(a)
	y, _ := readDecimal(b)
	if x.negative {
		x, y = y, x
	}
	return cmp.Or(cmp.Compare(x.point, y.point), cmp.Compare(x.digits, y.digits))
}

// appendNumber lays a number's digits out as ECMAScript does those of a float.
func appendNumber(dst, number []byte) []byte {
	d, ok := readDecimal(number)
	switch {
	case !ok:
		return append(dst, number...)
	case d.digits == "":
		return append(dst, '0')
	case d.negative:
		dst = append(dst, '-')
	}
	const zeros = "000000000000000000000"
	switch n := len(d.digits); {
	case n <= d.point && d.point <= len(zeros):
		return append(append(dst, d.digits...), zeros[:d.point-n]...)
	case 0 < d.point && d.point <= len(zeros):
		return append(append(append(dst, d.digits[:d.point]...), '.'), d.digits[d.point:]...)
	case -6 < d.point && d.point <= 0:
		return append(append(append(dst, "0."...), zeros[:-d.point]...), d.digits...)
	}
	if dst = append(dst, d.digits[0]); len(d.digits) > 1 {
		dst = append(append(dst, '.'), d.digits[1:]...)
	}
	if dst = append(dst, 'e'); d.point > 0 {
		dst = append(dst, '+')
	}
	return strconv.AppendInt(dst, int64(d.point-1), 10)
}
