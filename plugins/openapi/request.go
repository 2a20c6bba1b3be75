package openapi

import (
	"net/http"
	"net/url"
	"slices"
	"strings"

	"golang.org/x/net/http/httpguts"

	"github.com/caphost/caphost/sdk"
	"github.com/caphost/caphost/sdk/openapi/tree"
	"github.com/caphost/caphost/sdk/upstream"
)

func parse(arguments []byte) (*tree.Node, error) {
	args, _, err := tree.Parse("arguments.json", string(arguments))
	if err != nil {
		return nil, sdk.InvalidArgument("", "the arguments cannot be sent: %v", err)
	}
	return args, nil
}

// request builds all but the operator's headers and query. Whatever the
// arguments, it has base's host, the document's segments, and no header that
// the document does not declare.
func (op *operation) request(base *url.URL, args *tree.Node, s *settings) (r upstream.Request, err error) {
	r = upstream.Request{Method: op.method, Header: http.Header{"Accept": {op.accept}}}
	path, err := op.fillPath(args)
	if err != nil {
		return r, err
	}
	var query, cookies []pair
	for _, p := range op.parameters {
		value := args.Get(p.argument)
		if value.Kind() == tree.Null {
			continue
		}
		switch p.in {
		case inHeader:
			line := p.joined(p.name, value, asIs)
			if !httpguts.ValidHeaderFieldValue(line) {
				return r, sdk.InvalidArgument(p.argument, "is sent as a header, so it cannot have a line break or another control character")
			}
			r.Header.Set(p.name, line)
		case inCookie:
			cookies = append(cookies, style{asJSON: p.asJSON}.pairs(p.name, value, escape)...)
		case inQuery, inQueryString:
			pairs := p.pairs(p.name, value, escape)
			// An object's members become parameters of their own, under names that the caller chooses.
			if i := slices.IndexFunc(pairs, func(one pair) bool { return one.name != p.name && (s.sets(inQuery, one.name) || op.fixes(one.name)) }); i >= 0 {
				return r, sdk.InvalidArgument(p.argument, "cannot have the field %.64q, which this provider sets itself", pairs[i].name)
			}
			query = append(query, pairs...)
		}
	}
	if cookies != nil {
		r.Header.Set("Cookie", join(cookies, "; "))
	}
	r.URL = strings.TrimSuffix(base.String()+path+"?"+strings.Trim(op.query+"&"+join(query, "&"), "&"), "?")
	if value := args.Get(bodyArgument); value != nil && op.body != nil {
		var mediaType string
		r.Body, mediaType, err = op.body.encode(value)
		r.Header.Set("Content-Type", mediaType)
	}
	return r, err
}

// fixes reports whether the document's path has this query parameter written into it.
func (op *operation) fixes(name string) bool {
	written, _ := url.ParseQuery(op.query)
	return written.Has(name)
}

func (op *operation) fillPath(args *tree.Node) (path string, err error) {
	for segment := range strings.SplitSeq(op.path[1:], "/") {
		var filled, argument string
		literals := variable.Split(segment, -1)
		for i, braced := range variable.FindAllString(segment, -1) {
			p := op.parameters[slices.IndexFunc(op.parameters, func(p parameter) bool { return p.in == inPath && "{"+p.name+"}" == braced })]
			value := p.joined(p.name, args.Get(p.argument), escape)
			if strings.ReplaceAll(value, "%2F", "") == "" {
				return "", sdk.InvalidArgument(p.argument, "is part of the path, so it cannot be empty")
			}
			filled, argument = filled+literal(literals[i])+value, p.argument
		}
		if filled += literal(literals[len(literals)-1]); argument != "" && climbs(filled) {
			return "", sdk.InvalidArgument(argument, `is part of the path, so it cannot be "." or "..", or have them between slashes`)
		}
		path += "/" + filled
	}
	return path, nil
}

// literal escapes what the document wrote, unless it is escaped already.
func literal(written string) string {
	plain, err := url.PathUnescape(written)
	if err != nil {
		plain = written
	}
	return (&url.URL{Path: "/" + plain, RawPath: "/" + written}).EscapedPath()[1:]
}

// climbs reports whether a path has a "." or ".." in it. An escaped slash counts as
// one: nginx, for one, decodes it before it resolves the dots. Servlets drop what follows a ";".
func climbs(escaped string) bool {
	plain, _ := url.PathUnescape(escaped)
	return slices.ContainsFunc(strings.FieldsFunc(plain, func(r rune) bool { return r == '/' || r == '\\' }), func(step string) bool {
		step, _, _ = strings.Cut(step, ";")
		return step == "." || step == ".."
	})
}
