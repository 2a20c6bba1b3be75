package jsonrpc

import (
	"strconv"
	"sync"

	"github.com/go-json-experiment/json/jsontext"
)

var buffers = sync.Pool{New: func() any { return new([]byte) }}

// Roomy returns a copy of dst in the memory of an earlier reply. A tool calls it
// once it has its result, so that thousands that wait for theirs hold none.
func Roomy(dst []byte) []byte { return append((*buffers.Get().(*[]byte))[:0], dst...) }

// release keeps a reply's memory for Roomy, unless one large reply would stay pinned there.
func release(buf []byte) {
	if cap(buf) > 1<<10 && cap(buf) <= 256<<10 {
		buffers.Put(&buf)
	}
}

// AppendString appends text as a JSON string, as a result's content needs it.
// Bytes that are not UTF-8 become U+FFFD.
func AppendString[T ~string | ~[]byte](dst []byte, text T) []byte {
	dst, _ = jsontext.AppendQuote(dst, text) // The error only reports that replacement.
	return dst
}

// appendHead opens a reply. MCP's schemas forbid a null id, so one that could
// not be read is left out.
func appendHead(dst, id []byte) []byte {
	dst = append(dst, `{"jsonrpc":"2.0"`...)
	if id != nil {
		dst = append(append(dst, `,"id":`...), id...)
	}
	return dst
}

func appendError(dst []byte, err *Error) []byte {
	dst = strconv.AppendInt(append(dst, `,"error":{"code":`...), int64(err.Code), 10)
	dst = AppendString(append(dst, `,"message":`...), err.Message)
	if err.data != nil {
		dst = append(append(dst, `,"data":`...), err.data...)
	}
	return append(dst, "}}"...)
}
