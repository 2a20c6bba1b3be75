package audit

import (
	"context"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"time"
)

// Hash covers an entry and all before it.
type Hash [sha256.Size]byte

// MarshalText writes the hash in hexadecimal.
func (h Hash) MarshalText() ([]byte, error) { return hex.AppendEncode(nil, h[:]), nil }

// Mark is a place in the chain. The zero Mark comes before the first entry.
type Mark struct {
	Seq  int64 `json:"seq"`
	Hash Hash  `json:"hash"`
}

// Link is an entry in its place.
type Link struct {
	Mark
	Entry
}

// Ends says where the chain must begin and end.
type Ends struct {
	// Anchor is the last entry that retention removed.
	Anchor Mark `json:"anchor"`
	Head   Mark `json:"head"`
}

// Next returns the place of e when it follows m. Stored chains depend on this
// encoding, so it can never change: a later field is added only where it is not empty.
func (m Mark) Next(e *Entry) Mark {
	var room [512]byte
	text := append(room[:0], m.Hash[:]...)
	var cached int64
	if e.Cached {
		cached = 1
	}
	for _, n := range [...]int64{m.Seq + 1, time.Time(e.Time).UnixMilli(), e.DurationMS, e.Units, cached, e.Count} {
		text = binary.BigEndian.AppendUint64(text, uint64(n))
	}
	for _, s := range [...]string{
		e.RequestID, e.Tenant, e.Transport, e.KeyID, e.Capability, e.Provider, e.Status, e.Outcome,
		e.InvocationID, e.ExecutionID, e.ParentID, e.TargetKeyID,
	} {
		text = append(binary.BigEndian.AppendUint32(text, uint32(len(s))), s...)
	}
	// These come before the approval's id, since that has no length.
	text = appendNamed(appendNamed(appendNamed(text, "subject=", e.Sub), "subject_issuer=", e.Issuer), "arguments=", e.Arguments)
	if e.ApprovalID != "" {
		text = append(append(text, "approval_id="...), e.ApprovalID...)
	}
	return Mark{m.Seq + 1, sha256.Sum256(text)}
}

func appendNamed[T ~string | ~[]byte](text []byte, name string, value T) []byte {
	if len(value) == 0 {
		return text
	}
	return append(binary.BigEndian.AppendUint32(append(text, name...), uint32(len(value))), value...)
}

// Verify checks the whole chain and returns its ends. The error names the
// first entry that was edited or removed.
func Verify(ctx context.Context, store Store) (Ends, error) {
	var first *Link
	var last Mark
	ends, err := store.Chain(ctx, func(l Link) error {
		if first == nil {
			first = &l
		} else if err := follows(last, &l); err != nil {
			return err
		}
		last = l.Mark
		return nil
	})
	if err != nil {
		return ends, err
	}
	if first == nil {
		last = ends.Anchor
	} else if err := follows(ends.Anchor, first); err != nil {
		return ends, err
	}
	if last != ends.Head {
		return ends, fmt.Errorf("the log ends at entry %d, which is not its recorded head, entry %d: its end was removed or replaced", last.Seq, ends.Head.Seq)
	}
	return ends, nil
}

func follows(previous Mark, l *Link) error {
	if l.Seq != previous.Seq+1 {
		return fmt.Errorf("entry %d was removed: entry %d follows entry %d", previous.Seq+1, l.Seq, previous.Seq)
	}
	if previous.Next(&l.Entry) != l.Mark {
		return fmt.Errorf("entry %d (request %q) was edited: it does not match its hash", l.Seq, l.RequestID)
	}
	return nil
}
