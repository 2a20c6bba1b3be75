package jsonrpc

import (
	"bytes"
	"errors"
	"io"
	"math"
	"strconv"
	"sync"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"
)

// request is all that is read from a message. Text of the wrong type
// counts as absent.
type request struct {
	id              []byte // as written; nil in a notification
	jsonrpc, method string
	call            Call
	hasCursor       bool // other than null or "", which clients send for the first page
	taskID          string
	wanted          string // initialize's protocolVersion
	version         string // from _meta
	hasCapabilities bool   // in _meta
}

var noArguments = []byte("{}")

// parse reads body in one pass. After an error, id is set only if it can be echoed.
func (req *request) parse(body []byte) *Error {
	s := scanners.Get().(*scanner)
	defer s.release()
	s.reset(bytes.TrimPrefix(body, []byte("\ufeff")))

	req.call.Arguments = noArguments[:2:2]
	isObject := s.dec.PeekKind() == '{'
	s.object(func(name []byte) {
		switch string(name) {
		case "jsonrpc":
			req.jsonrpc = s.text()
		case "id":
			req.id = s.raw()
		case "method":
			req.method = s.text()
		case "params":
			s.object(func(name []byte) { req.readParam(s, name) })
		default:
			s.raw()
		}
	})
	s.end()

	switch {
	case s.err != nil:
		req.id = nil
		return badRequest(CodeParse, "the body is not valid JSON")
	case !isObject:
		return badRequest(CodeInvalidRequest, "send one JSON-RPC object; batches are not served")
	case req.id != nil && !validID(req.id):
		req.id = nil
		return badRequest(CodeInvalidRequest, "id must be a string or an integer")
	case req.jsonrpc != "2.0":
		return badRequest(CodeInvalidRequest, `jsonrpc must be "2.0"`)
	case req.method == "":
		return badRequest(CodeInvalidRequest, "method must be the name of a method")
	}
	return nil
}

func (req *request) readParam(s *scanner, name []byte) {
	switch string(name) {
	case "name":
		req.call.Name = s.text()
	case "arguments":
		if raw := s.raw(); string(raw) != "null" {
			req.call.Arguments = raw
		}
	case "cursor":
		raw := s.raw()
		req.hasCursor = string(raw) != "null" && string(raw) != `""`
	case "taskId":
		req.taskID = s.text()
	case "protocolVersion":
		req.wanted = s.text()
	case "_meta":
		s.object(func(name []byte) {
			switch string(name) {
			case metaVersion:
				req.version = s.text()
			case metaCapabilities:
				req.hasCapabilities = s.dec.PeekKind() == '{'
				s.member("extensions", func() {
					s.member(tasksExtension, func() { req.call.TakesTask = jsontext.Value(s.raw()).Kind() == '{' })
				})
			case "traceparent":
				req.call.Traceparent = s.text()
			case "tracestate":
				req.call.Tracestate = s.text()
			default:
				s.raw()
			}
		})
	default:
		s.raw()
	}
}

func validID(id []byte) bool {
	if id[0] == '"' {
		return utf8.Valid(id)
	}
	n, err := strconv.ParseFloat(string(id), 64)
	return err == nil && n == math.Trunc(n)
}

// scanner walks JSON without copying it, and does nothing after its first error.
type scanner struct {
	dec  jsontext.Decoder
	src  bytes.Buffer
	body []byte
	name []byte
	err  error
}

var scanners = sync.Pool{New: func() any { return new(scanner) }}

// Repeated names and bad UTF-8 in the arguments are the tool's to refuse, in
// the same words as over HTTP.
var lenient = []jsontext.Options{jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true)}

func (s *scanner) reset(body []byte) {
	s.src, s.body, s.err = *bytes.NewBuffer(body), body, nil
	s.dec.Reset(&s.src, lenient...)
}

func (s *scanner) release() {
	s.reset(nil)
	scanners.Put(s)
}

// raw consumes the next value and returns its place in the body.
func (s *scanner) raw() []byte {
	if s.err != nil {
		return nil
	}
	var value jsontext.Value
	if value, s.err = s.dec.ReadValue(); s.err != nil {
		return nil
	}
	end := int(s.dec.InputOffset())
	return s.body[end-len(value) : end : end]
}

// unquoted consumes the next value. If that is a string, it returns its
// content, which is good until the next read.
func (s *scanner) unquoted() []byte {
	s.name, _ = jsontext.AppendUnquote(s.name[:0], s.raw()) // Anything else appends nothing.
	return s.name
}

func (s *scanner) text() string { return string(s.unquoted()) }

// object consumes the next value. If that is an object, member is called with
// each name and must consume its value.
func (s *scanner) object(member func(name []byte)) {
	if s.err != nil || s.dec.PeekKind() != '{' {
		s.raw()
		return
	}
	_, s.err = s.dec.ReadToken()
	for s.err == nil && s.dec.PeekKind() != '}' {
		member(s.unquoted())
	}
	if s.err == nil {
		_, s.err = s.dec.ReadToken()
	}
}

// member is object for one name.
func (s *scanner) member(name string, consume func()) {
	s.object(func(found []byte) {
		if string(found) == name {
			consume()
		} else {
			s.raw()
		}
	})
}

// end checks that nothing follows the message.
func (s *scanner) end() {
	if s.err != nil {
		return
	}
	if _, err := s.dec.ReadToken(); err != io.EOF { //nolint:errorlint // A clean end is the bare value.
		s.err = errors.New("data after the message")
	}
}
