package jsonrpc

import (
	"context"
	"fmt"
	"net/http"
)

// exchange is one request that has passed the checks on its version.
type exchange struct {
	*Server
	*request
	ctx    context.Context
	header http.Header
	modern bool
	tools  Tools
}

// era is the versions of the protocol that have a method.
type era int

const (
	always era = iota
	until2025
	since2026
)

// method appends the members of its result, but for the list of tools.
type method struct {
	era    era
	answer func(x *exchange, dst []byte) ([]byte, *Error)
}

var methods = map[string]method{
	"initialize":      {until2025, (*exchange).initialize},
	"ping":            {until2025, func(_ *exchange, dst []byte) ([]byte, *Error) { return dst, nil }},
	"server/discover": {since2026, (*exchange).discover},
	"tools/list":      {always, (*exchange).list},
	"tools/call":      {always, (*exchange).callTool},
	"tasks/get":       {since2026, taskMethod(Tasks.GetTask)},
	"tasks/cancel":    {since2026, taskMethod(Tasks.CancelTask)},
	"tasks/update":    {since2026, taskMethod(Tasks.UpdateTask)},
}

func (x *exchange) appendResult(dst []byte) ([]byte, *Error) {
	if m, ok := methods[x.method]; ok && (m.era == always || x.modern == (m.era == since2026)) {
		return m.answer(x, dst)
	}
	return dst, x.notServed()
}

func (x *exchange) notServed() *Error {
	err := &Error{Code: CodeMethodNotFound, Message: fmt.Sprintf("method %.64q is not served; use tools/list and tools/call", x.method)}
	if x.modern {
		err.status = http.StatusNotFound
	}
	return err
}

// Tools come and go with their providers and no notification says so, so
// clients are told to keep a list only briefly.
const cacheMembers = `,"ttlMs":5000,"cacheScope":"private"`

func (x *exchange) initialize(dst []byte) ([]byte, *Error) {
	dst = AppendString(append(dst, `"protocolVersion":`...), x.negotiate(x.wanted))
	return x.appendOffer(x.appendInfo(append(dst, `,"serverInfo":`...))), nil
}

func (x *exchange) discover(dst []byte) ([]byte, *Error) {
	return x.appendOffer(append(dst, `"supportedVersions":`+supportedVersions+cacheMembers...)), nil
}

func (x *exchange) appendOffer(dst []byte) []byte {
	instructions, hasTasks := x.Instructions, false
	if tasks, ok := x.tools.(Tasks); ok {
		instructions, hasTasks = tasks.Offer()
	}
	if dst = append(dst, `,"capabilities":{"tools":{}`...); hasTasks && x.modern {
		dst = append(dst, `,`+tasksCapability...)
	}
	if dst = append(dst, '}'); instructions != "" {
		dst = AppendString(append(dst, `,"instructions":`...), instructions)
	}
	return dst
}

func (x *exchange) list(dst []byte) ([]byte, *Error) {
	if x.hasCursor {
		return dst, &Error{Code: CodeInvalidParams, Message: "params.cursor is not one that this server gave; leave it out, as the list has one page"}
	}
	if x.modern {
		dst = append(dst, cacheMembers...)
	}
	return dst, nil
}

func (x *exchange) callTool(dst []byte) ([]byte, *Error) {
	switch x.call.TakesTask = x.call.TakesTask && x.modern; {
	case x.call.Name == "":
		return dst, &Error{Code: CodeInvalidParams, Message: "params.name must be the name of a tool; see tools/list"}
	case x.call.Arguments[0] != '{':
		return dst, &Error{Code: CodeInvalidParams, Message: "params.arguments must be a JSON object"}
	}
	return x.tools.Call(x.ctx, dst, x.call)
}
