package invoke

import (
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/caphost/caphost/host/internal/call"
)

// Reply is a success, a call that goes on after its answer, or an execution that was read back.
type Reply struct {
	Execution call.Execution
	// Result has its attachments packed in; see call.Unpack.
	Result []byte
	// Large stands in for one that is in the ledger; see Invoker.Reader.
	Large call.Large
	// Only one that was read back has these: an action's arguments, and the
	// error of one that did not succeed.
	Arguments []byte
	Error     *call.Error
}

// AppendJSON appends {"execution":…,"result":…}, which both transports send.
// The result goes out as the plugin wrote it, and "attachments" follows it. What is empty is left out.
// A large result is left out too, and belongs at the offset that is returned.
func (r *Reply) AppendJSON(dst []byte) (_ []byte, resultAt int) {
	dst = call.Object(append(dst, '{')).Execution(&r.Execution)
	if len(r.Result) > 0 || r.Large.Seq != 0 {
		dst = append(append(dst, `,"result":`...), r.Result...)
	}
	if resultAt = len(dst); len(r.Arguments) > 0 {
		dst = append(append(dst, `,"arguments":`...), r.Arguments...)
	}
	if r.Error != nil {
		alone := *r.Error
		alone.Execution = nil
		text, _ := json.Marshal(&alone, jsontext.AllowInvalidUTF8(true)) // No field can fail to encode.
		dst = append(append(dst, `,"error":`...), text...)
	}
	return append(dst, '}'), resultAt
}
