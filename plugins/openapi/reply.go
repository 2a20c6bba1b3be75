package openapi

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"mime"
	"net/http"
	"regexp"
	"slices"
	"strings"

	jsonv2 "github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/text/encoding/htmlindex"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/caphost/caphost/sdk"
	"github.com/caphost/caphost/sdk/openapi/tree"
	"github.com/caphost/caphost/sdk/redact"
	"github.com/caphost/caphost/sdk/upstream"
)

// reply is a result, and the detail of a rejection.
type reply struct {
	Status  int
	Body    []byte // compact JSON, or nil
	Headers map[string]string
}

func (r reply) encode(redactor *redact.Redactor) json.RawMessage {
	out := fmt.Appendf(make([]byte, 0, len(r.Body)+32), `{"status":%d`, r.Status)
	if len(r.Body) > 0 { // An encoder would read all of it again.
		out = append(append(out, `,"body":`...), r.Body...)
	}
	if len(r.Headers) > 0 {
		headers, _ := jsonv2.Marshal(r.Headers, jsonv2.Deterministic(true), jsontext.AllowInvalidUTF8(true))
		out = append(append(out, `,"headers":`...), headers...)
	}
	return redactor.JSON(append(out, '}'))
}

var (
	paging  = regexp.MustCompile(`^(link|location|content-range|(x-)?(wp-|ms-)?(total|page|per-?page|next|prev|has-?more|pagination|cursor|continuation).*)$`)
	private = []string{"set-cookie", "authorization"}
)

func (op *operation) result(ctx context.Context, response upstream.Response, selection *tree.Node, redactor *redact.Redactor) (json.RawMessage, error) {
	result := reply{Status: response.Status, Headers: map[string]string{}}
	for name, values := range response.Header {
		if name = strings.ToLower(name); paging.MatchString(name) || op.method == http.MethodHead && strings.HasPrefix(name, "content-") || slices.Contains(op.headers, name) && !slices.Contains(private, name) {
			result.Headers[name] = strings.Join(values, ", ")
		}
	}
	body, mediaType := readBody(response)
	if body == nil && len(response.Body) > 0 {
		_, disposition, _ := mime.ParseMediaType(response.Header.Get("Content-Disposition"))
		sdk.Attach(ctx, sdk.File(redactor.Text(disposition["filename"]), redactor.Text(mediaType), []byte(redactor.Text(string(response.Body)))))
	}
	result.Body = trim(body, selection)
	return result.encode(redactor), nil
}

// readBody returns a reply as JSON, in which text is a string. It is nil for an empty or a binary one.
func readBody(response upstream.Response) (body []byte, mediaType string) {
	if len(response.Body) == 0 {
		return nil, ""
	}
	mediaType, parameters, _ := mime.ParseMediaType(cmp.Or(response.Header.Get("Content-Type"), http.DetectContentType(response.Body)))
	if !isJSON(mediaType) && !textual.MatchString(mediaType) {
		return nil, mediaType
	}
	charset, err := htmlindex.Get(parameters["charset"])
	if err != nil {
		charset = unicode.UTF8
	}
	text, _, _ := transform.Bytes(unicode.BOMOverride(charset.NewDecoder()), response.Body) // What cannot be decoded is replaced.
	// Many APIs send JSON under another label, but a text file that holds "42" is not a number.
	if value := jsontext.Value(text); isJSON(mediaType) || response.Header.Get("Content-Disposition") == "" && (value.Kind() == '{' || value.Kind() == '[') {
		if value.Compact(jsontext.AllowDuplicateNames(false), jsontext.AllowInvalidUTF8(false)) == nil {
			return value, mediaType
		}
		if lenient, _, err := tree.Parse("reply.json", string(text)); err == nil { // Of a repeated name the last counts, as in JavaScript.
			return lenient.AppendJSON(nil), mediaType
		}
	}
	body, _ = jsontext.AppendQuote(nil, text)
	return body, mediaType
}

// failure says what an error of upstream.Client means for an API that is only known by its document.
func failure(err error, response upstream.Response, redactor *redact.Redactor) error {
	e, ok := errors.AsType[*sdk.Error](err)
	if !ok {
		return err
	}
	switch status := response.Status; {
	case status == http.StatusForbidden:
		e.Message, e.NoFault = "the API does not allow this request with this provider's credentials (HTTP 403)", true
	case status == http.StatusUnauthorized, status == http.StatusRequestTimeout, status == http.StatusTooManyRequests:
	case status/100 == 4:
		body, _ := readBody(response)
		return sdk.Rejected(reply{Status: status, Body: body}.encode(redactor), "the API refused the request (HTTP %d %s)", status, http.StatusText(status))
	case status/100 == 3 && !e.NotRun:
		e.Message, e.NoFault = fmt.Sprintf("the API sent a redirect (HTTP %d); one is followed only for a query, and only within base_url", status), true
	}
	return e
}
