package call

import (
	"encoding/base32"
	"encoding/binary"
	"math/rand/v2"
	"strings"
	"time"
)

// Prefix says what an id names. Ids with one prefix sort by the time at which
// they were made, so indexes on them only grow at the end, and a range of
// times is a range of ids.
type Prefix string

// The kinds of id.
const (
	RequestID    Prefix = "req_"
	ExecutionID  Prefix = "exe_"
	InvocationID Prefix = "inv_"
	BootID       Prefix = "boot_"
	ApprovalID   Prefix = "apr_"
	ParcelID     Prefix = "out_"
)

var idEncoding = base32.NewEncoding("0123456789abcdefghijklmnopqrstuv").WithPadding(base32.NoPadding)

// New makes an id for something that began at t. It is unique, but no secret.
func (p Prefix) New(t time.Time) string { return p.encode(t, rand.Uint64()) }

// Floor returns the lowest id that can be made at t.
func (p Prefix) Floor(t time.Time) string { return p.encode(t, 0) }

// Time returns when an id was made, and whether it is one of this kind.
func (p Prefix) Time(id string) (time.Time, bool) {
	text, ok := strings.CutPrefix(id, string(p))
	raw, err := idEncoding.DecodeString(text)
	if !ok || err != nil || len(raw) != 15 {
		return time.Time{}, false
	}
	return time.Unix(0, int64(binary.BigEndian.Uint64(raw))).UTC(), true
}

func (p Prefix) encode(t time.Time, random uint64) string {
	var raw [16]byte
	// Sub saturates where UnixNano would wrap around.
	binary.BigEndian.PutUint64(raw[:], uint64(max(t.Sub(time.Unix(0, 0)), 0)))
	binary.BigEndian.PutUint64(raw[8:], random)
	var room [32]byte
	return string(idEncoding.AppendEncode(append(room[:0], p...), raw[:15]))
}

// IsID reports whether text could be an id, the host's or a caller's.
func IsID(text string) bool {
	return text != "" && len(text) <= 128 && !strings.ContainsFunc(text, func(r rune) bool {
		return (r < 'a' || r > 'z') && (r < '0' || r > '9') && (r < 'A' || r > 'Z') && !strings.ContainsRune("_.:-", r)
	})
}
