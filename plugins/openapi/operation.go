package openapi

import (
	"cmp"
	"errors"
	"fmt"
	"mime"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/net/http/httpguts"

	"github.com/caphost/caphost/sdk"
	"github.com/caphost/caphost/sdk/openapi"
	"github.com/caphost/caphost/sdk/openapi/tree"
)

const (
	inPath, inQuery, inHeader, inCookie = "path", "query", "header", "cookie"
	// inQueryString is OpenAPI 3.2's whole query as one object.
	inQueryString = "querystring"

	bodyArgument, selectArgument = "body", "select"
)

// operation is what a call needs of one. It keeps no part of the document alive.
type operation struct {
	method string
	// path has {names}, and query is what the document wrote after it.
	path, query string
	parameters  []parameter
	body        *body // nil if it takes none
	accept      string
	redirects   []int    // the 3xx statuses that it declares
	headers     []string // of a reply, in lower case
}

type parameter struct {
	argument, name, in string
	style
}

var variable = regexp.MustCompile(`\{[^{}/]+\}`)

// compile also gives tool its schemas.
func compile(described *openapi.Operation, details *tree.Node, schemas *schemas, s *settings, tool *sdk.RawCapability) (*operation, error) {
	op := &operation{method: described.Method}
	path, _, _ := strings.Cut(plainTemplate(described.Path, details), "#") // Documents add one to tell operations on one path apart.
	op.path, op.query, _ = strings.Cut("/"+strings.TrimPrefix(path, "/"), "?")
	switch {
	case !httpguts.ValidHeaderFieldName(op.method) || op.method == http.MethodConnect:
		return nil, errors.New("its method cannot be sent")
	case climbs(op.path):
		return nil, errors.New(`its path has ".." in it, and could lead out of base_url`)
	}
	declared, err := op.declared(details, s)
	if err != nil {
		return nil, err
	}

	properties, required := tree.NewObject(), []*tree.Node{}
	add := func(name string, schema, owner *tree.Node, needed bool) {
		properties.Set(name, schema.Set("description", ofKind(owner.Get("description"), tree.String)))
		if needed {
			required = append(required, tree.NewString(name))
		}
	}
	requestBody := details.Get("requestBody")
	var bodySchema *tree.Node
	op.body, bodySchema = compileBody(requestBody, described.FormData, schemas)
	uses := map[string]int{selectArgument: 1}
	if op.body != nil {
		uses[bodyArgument] = 1
	}
	plain := func(p *tree.Node) string { return strings.TrimPrefix(p.Get("name").Text(), "$") } // as the host shows OData's $select
	for _, p := range declared {
		uses[plain(p)]++
	}
	for _, p := range declared {
		next := parameter{argument: p.Get("name").Text(), name: p.Get("name").Text(), in: placeOf(p), style: styleOf(p, placeOf(p))}
		if uses[plain(p)] > 1 {
			for next.argument += "_" + next.in; uses[next.argument] > 0; {
				next.argument += "_"
			}
		}
		schema := p.Get("schema")
		for mediaType, media := range p.Get("content").Members() {
			schema, next.asJSON = media.Get("schema"), isJSON(mediaType) && next.in != inQueryString
		}
		add(next.argument, schemas.translate(cmp.Or(schema, typed("string")), asValue, nil), p, next.in == inPath || p.Get("required").True())
		op.parameters = append(op.parameters, next)
	}
	if op.body != nil {
		add(bodyArgument, bodySchema, requestBody, requestBody.Get("required").True())
	}
	if op.method != http.MethodHead {
		add(selectArgument, selectSchema(), nil, false)
		tool.Cosmetic = []string{selectArgument}
	}
	tool.Input = typed("object").Set("properties", properties).Set("required", tree.NewArray(required...)).Set("additionalProperties", tree.NewBool(false)).AppendJSON(nil)

	result := tree.NewObject().Set("status", typed("integer")).Set("body", op.readResponses(details.Get("responses"), schemas))
	tool.Output = typed("object").Set("properties", result).AppendJSON(nil)
	return op, nil
}

var (
	constrained = regexp.MustCompile(`\{\*{0,2}([\w.-]+)(?:[?+*]|:(?:[^{}]|\{[^{}]*\})*)?\}`)
	afterColon  = regexp.MustCompile(`/:\w+`)
)

// plainTemplate reads the ways in which routers write {id}: {id:[0-9]+}, {*id} and /:id.
func plainTemplate(path string, details *tree.Node) string {
	declared := func(name string) bool {
		return slices.ContainsFunc(details.Get("parameters").List(), func(p *tree.Node) bool { return placeOf(p) == inPath && p.Get("name").Text() == name })
	}
	path = constrained.ReplaceAllStringFunc(path, func(written string) string {
		if declared(written[1 : len(written)-1]) {
			return written
		}
		return constrained.ReplaceAllString(written, "{$1}")
	})
	return afterColon.ReplaceAllStringFunc(path, func(written string) string {
		if !declared(written[2:]) {
			return written
		}
		return "/{" + written[2:] + "}"
	})
}

func placeOf(p *tree.Node) string { return strings.ToLower(p.Get("in").Text()) }

// declared returns the parameters that a caller gives. The path decides which are in it.
func (op *operation) declared(details *tree.Node, s *settings) (all []*tree.Node, _ error) {
	inTemplate := variable.FindAllString(op.path, -1)
	for _, p := range details.Get("parameters").List() {
		switch name, in := p.Get("name").Text(), placeOf(p); {
		case in == inPath && !slices.Contains(inTemplate, "{"+name+"}"), s.sets(in, name), in == inQuery && op.fixes(name):
		case name != "" && (in == inPath || in == inQuery || in == inQueryString || (in == inHeader || in == inCookie) && httpguts.ValidHeaderFieldName(name)):
			all = append(all, p)
		case p.Get("required").True():
			return nil, fmt.Errorf("its required parameter %.80q cannot be sent in %.40q", name, in)
		}
	}
	for _, braced := range inTemplate {
		name := strings.Trim(braced, "{}")
		if !slices.ContainsFunc(all, func(p *tree.Node) bool { return placeOf(p) == inPath && p.Get("name").Text() == name }) {
			all = append(all, tree.NewObject().Set("name", tree.NewString(name)).Set("in", tree.NewString(inPath)))
		}
	}
	return all, nil
}

// readResponses returns the schema of a successful reply, or nil.
func (op *operation) readResponses(responses *tree.Node, schemas *schemas) (schema *tree.Node) {
	var accepted []string
	for status, response := range responses.Members() {
		if code, _ := strconv.Atoi(status); code/100 == 3 {
			op.redirects = append(op.redirects, code)
		} else if !strings.HasPrefix(status, "2") && (status != "default" || responses.Len() > 1) {
			continue
		}
		response = schemas.Resolve(response)
		for name := range response.Get("headers").Members() {
			op.headers = append(op.headers, strings.ToLower(name))
		}
		for written, media := range response.Get("content").Members() {
			mediaType, _, err := mime.ParseMediaType(written)
			if err != nil || slices.Contains(accepted, mediaType) || strings.Contains(mediaType, "*") && mediaType != anyType {
				continue
			}
			if accepted = append(accepted, mediaType); schema == nil && (isJSON(mediaType) || mediaType == anyType) {
				schema = schemas.translate(schemas.Resolve(media).Get("schema"), asReply, nil)
			}
		}
	}
	accepted = slices.DeleteFunc(accepted, func(t string) bool { return t == anyType })
	preferred := jsonType
	if i := max(slices.IndexFunc(accepted, isJSON), 0); len(accepted) > 0 && !slices.Contains(accepted, jsonType) {
		preferred = accepted[i]
	}
	op.accept = preferred + ", */*;q=0.8"
	return schema
}

// expects reports whether a status outside 2xx is the operation's answer all the same.
func (op *operation) expects(status int) bool {
	return status == http.StatusNotModified || slices.Contains(op.redirects, status)
}
