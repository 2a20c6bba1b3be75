package call

// PieceSize is the size of every piece of a large result but its last.
const PieceSize = 256 << 10

// Large names a result that is in the ledger and not in memory. It is packed
// with its attachments like any other. The zero Large is none.
type Large struct {
	Seq int64
	// Size counts the attachments, and Own does not.
	Size, Own int64
}

// Part is the bytes of a large result from one offset up to another.
type Part struct{ From, To int64 }

// Packed is all of it.
func (l Large) Packed() Part { return Part{0, l.Size} }

// Result is the result alone.
func (l Large) Result() Part { return Part{0, l.Own} }

// Attachments is what stands between the brackets of their list, if there are any.
func (l Large) Attachments() (Part, bool) {
	return Part{l.Own + int64(len(attachmentsMember+"[")), l.Size - 1}, l.Own < l.Size
}
