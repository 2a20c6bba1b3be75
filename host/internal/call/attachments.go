package call

import (
	"bytes"
	"slices"

	"github.com/go-json-experiment/json/jsontext"
)

// A result is stored, cached and replayed together with its attachments, as the
// text that follows "result": in an HTTP reply. So nothing that keeps results
// knows of attachments, and a released host that shares the ledger reads them back.
// A result alone is an object, and so never ends in a bracket.
const attachmentsMember = `,"attachments":`

// Pack joins a result and its attachments, a JSON list or nil.
func Pack(result, attachments []byte) []byte {
	if attachments == nil {
		return result
	}
	return slices.Concat(bytes.TrimSpace(result), []byte(attachmentsMember), attachments)
}

// Unpack undoes Pack.
func Unpack(packed []byte) (result, attachments []byte) {
	if !bytes.HasSuffix(packed, []byte("]")) {
		return packed, nil
	}
	dec := jsontext.NewDecoder(bytes.NewBuffer(packed))
	_ = dec.SkipValue() // It was checked before it was packed.
	result, rest := packed[:dec.InputOffset()], packed[dec.InputOffset():]
	return result, bytes.TrimPrefix(rest, []byte(attachmentsMember))
}
