package openapi

import (
	"cmp"
	"slices"
	"strings"

	"github.com/caphost/caphost/sdk/openapi/tree"
)

const (
	jsonType      = "application/json"
	formType      = "application/x-www-form-urlencoded"
	multipartType = "multipart/form-data"
)

// inherited reads a list that an operation may override.
func (l *loader) inherited(op *tree.Node, key string, fallback ...string) []string {
	var texts []string
	for _, item := range cmp.Or(op.Get(key), l.root.Get(key)).List() {
		texts = append(texts, item.Text())
	}
	if texts == nil {
		return fallback
	}
	return texts
}

func (l *loader) swaggerServers(op *tree.Node) *tree.Node {
	host, base := l.root.Get("host").Text(), l.root.Get("basePath").Text()
	var servers []*tree.Node
	add := func(url string) { servers = append(servers, tree.NewObject().Set("url", tree.NewString(url))) }
	if host != "" {
		for _, scheme := range l.inherited(op, "schemes", "https") {
			add(scheme + "://" + host + strings.TrimSuffix(base, "/"))
		}
	} else if base != "" {
		add(base)
	}
	return tree.NewArray(servers...)
}

// swaggerRequest moves body and formData parameters into a request body.
func (l *loader) swaggerRequest(op *tree.Node, all []*tree.Node) (parameters []*tree.Node, body *tree.Node) {
	var fields []*tree.Node
	for _, p := range all {
		switch p.Get("in").Text() {
		case "body":
			content := tree.NewObject()
			for _, mediaType := range l.inherited(op, "consumes", jsonType) {
				content.Set(mediaType, tree.NewObject().Set("schema", p.Get("schema")))
			}
			body = p.Without("in", "name", "schema").Set("content", content)
		case "formData":
			fields = append(fields, p)
		default:
			parameters = append(parameters, swaggerParameter(p))
		}
	}
	if fields == nil {
		return parameters, body
	}
	form := l.swaggerForm(op, fields)
	for mediaType, media := range body.Get("content").Members() { // Both at once is invalid, but is written.
		if form.Get("content").Get(mediaType) == nil {
			form.Get("content").Set(mediaType, media)
		}
	}
	return parameters, form
}

func (l *loader) swaggerForm(op *tree.Node, fields []*tree.Node) *tree.Node {
	properties, fallback := tree.NewObject(), formType
	var encoding *tree.Node
	var required []*tree.Node
	for _, field := range fields {
		name := field.Get("name").Text()
		properties.Set(name, field.Without("name", "in", "required", "collectionFormat", "allowEmptyValue"))
		if field.Get("required").True() {
			required = append(required, tree.NewString(name))
		}
		if field.Get("type").Text() == "file" {
			fallback = multipartType
		}
		if field.Get("type").Text() == "array" && field.Get("collectionFormat").Text() != "multi" {
			encoding = cmp.Or(encoding, tree.NewObject()).Set(name, withStyle(tree.NewObject(), field))
		}
	}
	schema := tree.NewObject().Set("type", tree.NewString("object")).Set("properties", properties)
	form, content := tree.NewObject(), tree.NewObject()
	if required != nil {
		schema.Set("required", tree.NewArray(required...))
		form.Set("required", tree.NewBool(true))
	}
	types := l.inherited(op, "consumes")
	if !slices.ContainsFunc(types, func(t string) bool { return strings.HasPrefix(t, formType) || strings.HasPrefix(t, multipartType) }) {
		types = []string{fallback}
	}
	for _, mediaType := range types {
		content.Set(mediaType, tree.NewObject().Set("schema", schema).Set("encoding", encoding))
	}
	return form.Set("content", content)
}

// swaggerParameter gathers the type of a parameter or header under "schema".
func swaggerParameter(p *tree.Node) *tree.Node {
	if p.Get("type") == nil {
		return p
	}
	out, schema := tree.NewObject(), tree.NewObject()
	for key, value := range p.Members() {
		switch key {
		case "name", "in", "description", "required", "allowEmptyValue", "deprecated", "example":
			out.Set(key, value)
		case "x-example":
			out.Set("example", value)
		case "collectionFormat", "schema":
		default:
			schema.Set(key, value)
		}
	}
	if p.Get("type").Text() == "array" && (p.Get("in").Text() == "query" || delimitedStyles[p.Get("collectionFormat").Text()] != "") {
		withStyle(out, p)
	}
	return out.Set("schema", schema)
}

var delimitedStyles = map[string]string{"ssv": "spaceDelimited", "pipes": "pipeDelimited", "tsv": "tabDelimited"}

// withStyle says in out how the array p is written.
func withStyle(out, p *tree.Node) *tree.Node {
	format := p.Get("collectionFormat").Text()
	return out.Set("style", tree.NewString(cmp.Or(delimitedStyles[format], "form"))).Set("explode", tree.NewBool(format == "multi"))
}

func (l *loader) swaggerResponses(op, responses *tree.Node) *tree.Node {
	out := tree.NewObject()
	for status, response := range responses.Members() {
		response = l.resolve(response)
		converted := response.Without("schema", "examples", "headers")
		headers, content := tree.NewObject(), tree.NewObject()
		for name, header := range response.Get("headers").Members() {
			converted.Set("headers", headers.Set(name, swaggerParameter(l.resolve(header))))
		}
		schema := response.Get("schema")
		if schema != nil {
			for _, mediaType := range l.inherited(op, "produces", jsonType) {
				converted.Set("content", content.Set(mediaType, tree.NewObject().Set("schema", schema)))
			}
		}
		for mediaType, example := range l.resolve(response.Get("examples")).Members() {
			converted.Set("content", content.Set(mediaType, tree.NewObject().Set("schema", schema).Set("example", example)))
		}
		out.Set(status, converted)
	}
	return out
}

// swaggerSchema respells the two keywords that OpenAPI 3 writes otherwise.
func swaggerSchema(n *tree.Node) *tree.Node {
	if n.Get("type").Text() == "file" {
		n = n.Without().Set("type", tree.NewString("string")).Set("format", tree.NewString("binary"))
	}
	if nullable := n.Get("x-nullable"); nullable != nil {
		n = n.Without("x-nullable").Set("nullable", nullable)
	}
	return n
}

func swaggerScheme(scheme *tree.Node) *tree.Node {
	switch scheme.Get("type").Text() {
	case "basic":
		return scheme.Without().Set("type", tree.NewString("http")).Set("scheme", tree.NewString("basic"))
	case "oauth2":
		flow := scheme.Get("flow").Text()
		renamed := map[string]string{"application": "clientCredentials", "accessCode": "authorizationCode"}
		flows := tree.NewObject().Set(cmp.Or(renamed[flow], flow), scheme.Without("type", "flow", "description"))
		return scheme.Without("flow", "authorizationUrl", "tokenUrl", "scopes").Set("flows", flows)
	}
	return scheme
}
