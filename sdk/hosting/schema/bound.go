package schema

import (
	"cmp"
	"encoding/json"
	"math"
	"strconv"
)

// From here on, one float stands for several integers.
const exactFloats = 1 << 53

// Bound is a minimum or a maximum. A large integer keeps every digit.
type Bound struct {
	value  float64
	digits string // of a large integer alone
}

// NewBound returns the bound n, which was read from text, unless that is empty.
func NewBound(n float64, text string) *Bound {
	if math.Abs(n) >= exactFloats && json.Valid([]byte(text)) && isPlainInteger([]byte(text)) {
		return &Bound{n, text}
	}
	return &Bound{value: n}
}

func (b *Bound) text() []byte {
	if b.digits != "" {
		return []byte(b.digits)
	}
	return strconv.AppendFloat(nil, b.value, 'f', -1, 64)
}

// compare is negative if the number written as raw, which is about n, is below b.
func (b *Bound) compare(n float64, raw []byte) int {
	if n == b.value && math.Abs(n) >= exactFloats {
		return compareLarge(raw, b.text())
	}
	return cmp.Compare(n, b.value)
}

// MarshalJSON writes the number.
func (b *Bound) MarshalJSON() ([]byte, error) {
	if b.digits != "" {
		return b.text(), nil
	}
	return json.Marshal(b.value)
}

// UnmarshalJSON reads a number.
func (b *Bound) UnmarshalJSON(text []byte) error {
	err := json.Unmarshal(text, &b.value)
	*b = *NewBound(b.value, string(text))
	return err
}
