package openapi

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/caphost/caphost/sdk/openapi/tree"
)

// Operation is one method of one path.
type Operation struct {
	ID, Method, Path     string
	Summary, Description string
	Tags                 []string
	Deprecated           bool
	// Internal is x-internal, and FormData says that its body is Swagger's formData parameters.
	Internal, FormData bool
	// Fields are the names of its parameters and of its body's properties.
	Fields []string

	view *part
}

// Tag returns the first tag, or "".
func (op *Operation) Tag() string {
	if len(op.Tags) == 0 {
		return ""
	}
	return op.Tags[0]
}

var methods = []string{"GET", "PUT", "POST", "DELETE", "OPTIONS", "HEAD", "PATCH", "TRACE", "QUERY"}

// source is where an operation is written.
type source struct{ item, node *tree.Node }

func (l *loader) readPaths() (views []*tree.Node) {
	var sources []source
	add := func(method, path string, item, node *tree.Node) {
		if node = l.resolve(node); isRef(node) {
			l.unread = append(l.unread, Unread{method + " " + path, l.whyDangling(node)})
			return
		}
		if node.Kind() != tree.Object {
			l.warn(&l.doc.Invalid, node, "%s %s is not an object, and is left out", method, path)
			l.unread = append(l.unread, Unread{method + " " + path, "it is not an object"})
			return
		}
		op := &Operation{
			ID:          clip(strings.TrimSpace(node.Get("operationId").Text()), maxLabel),
			Method:      clip(method, 32),
			Path:        clip(path, maxLabel),
			Summary:     clip(cmp.Or(node.Get("summary"), item.Get("summary")).Text(), maxLabel),
			Description: cmp.Or(node.Get("description"), item.Get("description")).Text(),
			Deprecated:  node.Get("deprecated").True(),
			Internal:    cmp.Or(node.Get("x-internal"), item.Get("x-internal")).True(),
		}
		for _, tag := range node.Get("tags").List() {
			op.Tags = append(op.Tags, clip(tag.Text(), maxLabel))
		}
		if l.published && l.hides(op, source{item, node}) {
			return
		}
		l.doc.Operations, sources = append(l.doc.Operations, op), append(sources, source{item, node})
	}
	paths := l.resolve(l.root.Get("paths"))
	if paths.Kind() != tree.Object && paths.Kind() != tree.Null {
		l.warn(&l.doc.Invalid, paths, "paths is not an object")
	}
	for path, item := range paths.Members() {
		if strings.HasPrefix(path, "x-") {
			continue
		}
		if item = l.resolve(item); isRef(item) {
			l.unread = append(l.unread, Unread{path, l.whyDangling(item)})
		}
		for key, node := range item.Members() {
			if method := strings.ToUpper(key); slices.Contains(methods, method) {
				add(method, path, item, node)
			}
		}
		for method, node := range item.Get("additionalOperations").Members() {
			add(method, path, item, node)
		}
	}
	l.assignIDs(sources)
	for i, op := range l.doc.Operations {
		views = append(views, l.describe(op, sources[i]))
	}
	return views
}

var notInID = regexp.MustCompile(`[^\pL\pN]+`)

// assignIDs leaves an operationId with its first user, and names the rest by
// method and path. Where that is ambiguous, as with /a/b and /a/{b}, each gets
// a hash rather than a count, which would shift when the file is reordered.
func (l *loader) assignIDs(sources []source) {
	byID := map[string]*Operation{}
	claims := map[string]int{}
	for i, op := range l.doc.Operations {
		if op.ID != "" && byID[op.ID] == nil {
			byID[op.ID] = op
		} else {
			if first := byID[op.ID]; first != nil {
				l.warn(&l.doc.Invalid, sources[i].node.Get("operationId"), "operationId %q of %s %s is taken by %s %s",
					op.ID, op.Method, op.Path, first.Method, first.Path)
			}
			op.ID = strings.TrimSuffix(notInID.ReplaceAllString(strings.ToLower(op.Method)+"/"+op.Path, "_"), "_")
		}
		claims[op.ID]++
	}
	for _, op := range l.doc.Operations {
		if byID[op.ID] == op {
			continue
		}
		for ambiguous := claims[op.ID] > 1; ambiguous; ambiguous = claims[op.ID] > 0 || byID[op.ID] != nil {
			sum := sha256.Sum256([]byte(op.ID + " " + op.Path))
			op.ID += fmt.Sprintf("_%x", sum[:3])
		}
		byID[op.ID] = op
	}
	l.doc.byID = byID
}

// describe gathers all that applies to an operation, in the terms of OpenAPI 3.
func (l *loader) describe(op *Operation, src source) *tree.Node {
	parameters := l.parameters(src)
	body, responses := l.resolve(src.node.Get("requestBody")), l.resolve(src.node.Get("responses"))
	var servers *tree.Node
	if l.swagger {
		op.FormData = slices.ContainsFunc(parameters, func(p *tree.Node) bool { return p.Get("in").Text() == "formData" })
		parameters, body = l.swaggerRequest(src.node, parameters)
		responses, servers = l.swaggerResponses(src.node, responses), l.swaggerServers(src.node)
	} else {
		servers = l.servers(src)
	}
	for _, p := range parameters {
		op.Fields = append(op.Fields, p.Get("name").Text())
	}
	for _, media := range body.Get("content").Members() {
		for name := range l.resolve(media.Get("schema")).Get("properties").Members() {
			if len(op.Fields) >= 200 { // Enough to search by.
				break
			}
			op.Fields = append(op.Fields, name)
		}
	}
	if responses.Kind() != tree.Object {
		responses = tree.NewObject()
	}
	view := tree.NewObject().
		Set("id", tree.NewString(op.ID)).
		Set("method", tree.NewString(op.Method)).
		Set("path", tree.NewString(op.Path)).
		Set("summary", tree.NewString(op.Summary)).
		Set("description", tree.NewString(clip(op.Description, maxDescription))).
		Set("deprecated", tree.NewBool(op.Deprecated)).
		Set("tag", tree.NewString(op.Tag())).
		Set("baseUrl", tree.NewString(clip(baseURL(servers), maxLabel))).
		Set("servers", servers).
		Set("parameters", tree.NewArray(parameters...)).
		Set("requestBody", cmp.Or(body, &tree.Node{})).
		Set("responses", responses)
	l.addSecurity(view, src.node)
	for key, value := range src.node.Members() {
		if strings.HasPrefix(key, "x-") {
			view.Set(key, value)
		}
	}
	return view
}

// parameters merges the path's with the operation's, which replace those of
// the same name and place.
func (l *loader) parameters(src source) []*tree.Node {
	var merged []*tree.Node
	seen := map[[2]string]int{}
	for _, owner := range []*tree.Node{src.item, src.node} {
		for _, p := range l.resolve(owner.Get("parameters")).List() {
			if p = l.resolve(p); p.Kind() != tree.Object {
				l.warn(&l.doc.Invalid, p, "a parameter is not an object, and is left out")
				continue
			}
			key := [2]string{p.Get("in").Text(), p.Get("name").Text()}
			if key[0] == "header" {
				key[1] = strings.ToLower(key[1])
			}
			if i, ok := seen[key]; ok && key[1] != "" {
				merged[i] = p
			} else {
				seen[key], merged = len(merged), append(merged, p)
			}
		}
	}
	return merged
}

func (l *loader) servers(src source) *tree.Node {
	for _, owner := range []*tree.Node{src.node, src.item, l.root} {
		var servers []*tree.Node
		for _, server := range l.resolve(owner.Get("servers")).List() {
			if server.Kind() == tree.String {
				server = tree.NewObject().Set("url", server)
			}
			servers = append(servers, l.resolve(server))
		}
		if servers != nil {
			return tree.NewArray(servers...)
		}
	}
	return tree.NewArray()
}

var serverVariable = regexp.MustCompile(`\{[^{}]*\}`)

func baseURL(servers *tree.Node) string {
	if servers.Len() == 0 {
		return ""
	}
	server := servers.List()[0]
	return serverVariable.ReplaceAllStringFunc(clip(server.Get("url").Text(), maxLabel), func(braced string) string {
		if value := server.Get("variables").Get(braced[1 : len(braced)-1]).Get("default"); value != nil {
			return clip(value.Text(), maxLabel)
		}
		return braced
	})
}

// addSecurity tells how to authenticate: the requirements, and the schemes they name.
func (l *loader) addSecurity(view, op *tree.Node) {
	security := cmp.Or(op.Get("security"), l.root.Get("security"))
	if security == nil {
		return
	}
	defined := l.resolve(cmp.Or(l.resolve(l.root.Get("components")).Get("securitySchemes"), l.root.Get("securityDefinitions")))
	schemes := tree.NewObject()
	for _, requirement := range security.List() {
		for name := range requirement.Members() {
			scheme := l.resolve(defined.Get(name))
			if l.swagger {
				scheme = swaggerScheme(scheme)
			}
			schemes.Set(name, scheme)
		}
	}
	view.Set("security", security).Set("securitySchemes", schemes)
}
