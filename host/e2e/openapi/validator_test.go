package openapi

import (
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/getkin/kin-openapi/openapi2"
	"github.com/getkin/kin-openapi/openapi2conv"
	"github.com/getkin/kin-openapi/openapi3"
	"github.com/getkin/kin-openapi/openapi3filter"
	"github.com/getkin/kin-openapi/routers"

	"github.com/caphost/caphost/host/internal/harness/must"
)

// beyondTheValidator has the operations for which kin-openapi refuses right requests, and why.
var beyondTheValidator = map[string]string{
	"cafe POST /menu":                   "it reads no multipart body that is a union",
	"openai POST /audio/transcriptions": untypedPart,
	"openai POST /audio/translations":   untypedPart,
	"openai POST /images/variations":    untypedPart,
	"openai POST /realtime/calls":       "it reads no application/sdp",
	"polymorphism PATCH /pets":          "it uses no discriminator without a mapping",
	"stripe-2022 POST /v1/files":        "it reads no brackets in a multipart body",
}

const untypedPart = "it reads a part whose schema is a union as null"

var (
	numberAsText = regexp.MustCompile(`(?s)from "anyOf".*Value:\s+"[0-9]+"`)
	emptyObject  = regexp.MustCompile(`[:\[,]\{\}`)
)

// excuse names the known reason for which one of Stripe's forms was refused, or is empty.
func excuse(provider, arguments string, err error) string {
	switch {
	case provider != "stripe-2022":
	case numberAsText.MatchString(err.Error()):
		return "the validator reads a number as text where a union allows both"
	case emptyObject.MatchString(arguments):
		return "a form cannot write an empty object"
	}
	return ""
}

func loadIndependently(t *testing.T, path string) (*openapi3.T, error) {
	if strings.HasSuffix(path, ".swagger.json") {
		var old openapi2.T
		if err := json.Unmarshal([]byte(must.Read(t, path)), &old); err != nil {
			return nil, err
		}
		return openapi2conv.ToV3(&old)
	}
	loader := openapi3.NewLoader()
	loader.IsExternalRefsAllowed, loader.ReadFromURIFunc = true, openapi3.ReadFromFile
	return loader.LoadFromFile(path)
}

var variable = regexp.MustCompile(`\\\{([^/]+?)\\\}`)

// validate has kin-openapi judge a request as one of the operation at origin.
func validate(t *testing.T, doc *openapi3.T, origin string, r received) error {
	method, template, _ := strings.Cut(origin, " ")
	plain, _, _ := strings.Cut(template, "?")
	quoted := regexp.QuoteMeta(plain)
	values := regexp.MustCompile("^" + variable.ReplaceAllString(quoted, "([^/]+)") + "$").FindStringSubmatch(r.URL.EscapedPath())
	if values == nil || r.Method != method {
		return fmt.Errorf("it is no request for %s", origin)
	}
	inPath := map[string]string{}
	for i, name := range variable.FindAllStringSubmatch(quoted, -1) {
		inPath[name[1]] = must.Get(url.PathUnescape(values[i+1]))
	}
	item := doc.Paths.Value(template)
	op := *item.GetOperation(method)
	op.Security, r.Body = openapi3.NewSecurityRequirements(), io.NopCloser(strings.NewReader(r.body))
	nestDeepObjects(&op, r)
	return openapi3filter.ValidateRequest(t.Context(), &openapi3filter.RequestValidationInput{
		Request: r.Request, PathParams: inPath,
		Route:   &routers.Route{Spec: doc, Path: template, PathItem: item, Method: method, Operation: &op},
		Options: &openapi3filter.Options{SkipSettingDefaults: true},
	})
}

// nestDeepObjects moves a[0][b]=c to w[a][0][b]=c. kin-openapi reads an array in
// brackets only inside an object, and only in the query.
func nestDeepObjects(op *openapi3.Operation, r received) {
	query := r.URL.Query()
	nest := func(inside string, schema *openapi3.Schema, values url.Values, required bool) {
		for key, value := range values {
			name, rest, nested := strings.Cut(key, "[")
			if name = inside + "[" + name + "]"; nested {
				name += "[" + rest
			}
			query[name] = value
		}
		p := openapi3.NewQueryParameter(inside).WithSchema(schema).WithRequired(required)
		p.Style, p.Explode = openapi3.SerializationDeepObject, new(true)
		op.Parameters = append(op.Parameters, &openapi3.ParameterRef{Value: p})
	}
	declared := op.Parameters
	op.Parameters = nil
	for i, p := range declared {
		if p.Value.Style != openapi3.SerializationDeepObject {
			op.Parameters = append(op.Parameters, p)
			continue
		}
		if query.Has(p.Value.Name) { // A union's plain value, such as created=7.
			plain := *p.Value
			plain.Style = openapi3.SerializationForm
			op.Parameters = append(op.Parameters, &openapi3.ParameterRef{Value: &plain})
			continue
		}
		own := r.URL.Query()
		maps.DeleteFunc(own, func(key string, _ []string) bool { return strings.Split(key, "[")[0] != p.Value.Name })
		nest(fmt.Sprint("w", i), openapi3.NewObjectSchema().WithPropertyRef(p.Value.Name, p.Value.Schema), own, p.Value.Required)
	}
	if op.RequestBody != nil && r.Method != http.MethodGet {
		if form := op.RequestBody.Value.Content.Get("application/x-www-form-urlencoded"); form != nil &&
			slices.ContainsFunc(slices.Collect(maps.Values(form.Encoding)), func(e *openapi3.Encoding) bool { return e.Style == openapi3.SerializationDeepObject }) {
			nest("form", form.Schema.Value, must.Get(url.ParseQuery(r.body)), op.RequestBody.Value.Required)
			op.RequestBody = nil
		}
	}
	r.URL.RawQuery = query.Encode()
}
