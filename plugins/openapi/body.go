package openapi

import (
	"bytes"
	"cmp"
	"encoding/base64"
	"fmt"
	"mime"
	"mime/multipart"
	"net/textproto"
	"path"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/caphost/caphost/sdk"
	"github.com/caphost/caphost/sdk/openapi/tree"
)

const (
	jsonType   = "application/json"
	binaryType = "application/octet-stream"
	anyType    = "*/*"
)

func isJSON(mediaType string) bool {
	mediaType, _, _ = strings.Cut(strings.ToLower(mediaType), ";")
	return strings.HasSuffix(mediaType, "/json") || strings.HasSuffix(mediaType, "+json")
}

var textual = regexp.MustCompile(`^text/|[/+](xml|x-ndjson|jsonl|json-seq|(x-)?yaml|javascript|sdp|graphql|sql|x-www-form-urlencoded)$`)

// format is a way to send a body. Of several, an operation gets the first in this order.
type format int

const (
	plainJSON format = iota
	otherJSON
	upload // multipart, with a file
	fileInJSON
	form
	parts
	plainText
	file
)

type body struct {
	format
	mediaType string
	fields    map[string]field // those of a form that are not written the usual way
}

type field struct {
	style     *style
	mediaType string
	file      bool
}

// compileBody returns nil for an operation with nothing to send.
func compileBody(requestBody *tree.Node, formData bool, schemas *schemas) (b *body, schema *tree.Node) {
	content := requestBody.Get("content")
	if content.Len() == 0 && requestBody.Len() > 0 { // It could not be read, so any JSON is passed on.
		content = tree.NewObject().Set(jsonType, tree.NewObject())
	}
	var media *tree.Node
	for written, offered := range content.Members() {
		offered = schemas.Resolve(offered)
		next := bodyOf(written, offered.Get("schema"), schemas)
		if formData && isJSON(next.mediaType) {
			continue
		}
		if b == nil || next.format < b.format {
			b, media = next, offered
		}
	}
	if b == nil {
		return nil, nil
	}
	for name, encoding := range media.Get("encoding").Members() {
		f := b.fields[name]
		if f.mediaType, _, _ = strings.Cut(encoding.Get("contentType").Text(), ","); encoding.Get("style") != nil || encoding.Get("explode") != nil {
			f.style = new(styleOf(encoding, inQuery))
		}
		b.fields[name] = f
	}
	switch schema = media.Get("schema"); b.format {
	case plainJSON, otherJSON, fileInJSON:
		return b, schemas.translate(schema, asValue, nil)
	case form:
		if closed := schema.Get("additionalProperties"); closed.Kind() == tree.Bool && !closed.True() && schema.Without("type", "properties").Len() == 1 && schema.Get("properties").Len() == 0 {
			return nil, nil // Stripe gives each GET an empty form.
		}
		return b, schemas.translate(schema, asValue, nil).Set("type", tree.NewString("object"))
	case upload, parts:
		return b, schemas.translate(schema, asParts, nil).Set("type", tree.NewString("object"))
	case plainText:
		return b, typed("string").Set("description", tree.NewString("Sent as "+b.mediaType+"."))
	default:
		return b, fileSchema()
	}
}

func bodyOf(written string, schema *tree.Node, schemas *schemas) *body {
	b := &body{format: file, mediaType: strings.TrimSpace(written), fields: map[string]field{}}
	mediaType, _, err := mime.ParseMediaType(written)
	switch open := err != nil || strings.Contains(mediaType, "*"); {
	case mediaType == jsonType && schemas.fileFields(schema) != nil:
		b.format = fileInJSON
	case mediaType == jsonType:
		b.format = plainJSON
	case open && (isJSON(mediaType) || err != nil || mediaType == anyType && !isBinary(schemas.Resolve(schema))):
		b.format, b.mediaType = otherJSON, jsonType
	case open:
		b.mediaType = ""
	case isJSON(mediaType):
		b.format = otherJSON
	case mediaType == "application/x-www-form-urlencoded":
		b.format = form
	case mediaType == "multipart/form-data":
		b.format = parts
		for _, name := range schemas.fileFields(schema) {
			b.format, b.fields[name] = upload, field{file: true}
		}
	case textual.MatchString(mediaType):
		b.format = plainText
	}
	return b
}

func fileSchema() *tree.Node {
	words := func(text string) *tree.Node { return typed("string").Set("description", tree.NewString(text)) }
	return typed("object").Set("additionalProperties", tree.NewBool(false)).Set("properties", tree.NewObject().
		Set("name", words("The file's name.")).
		Set("text", words("Its content, if that is text.")).
		Set("base64", words("Otherwise its content in base64.")).
		Set("media_type", words("By default it follows from the name.")))
}

func (b *body) encode(value *tree.Node) (content []byte, mediaType string, err error) {
	switch b.format {
	case plainJSON, otherJSON, fileInJSON:
		return value.AppendJSON(nil), b.mediaType, nil
	case plainText:
		return []byte(value.Text()), b.mediaType, nil
	case form:
		var pairs []pair
		for name, member := range value.Members() {
			pairs = append(pairs, b.fields[name].pairs(name, member, escape)...)
		}
		return []byte(join(pairs, "&")), b.mediaType, nil
	case upload, parts:
		return b.multipart(value)
	default:
		return readFile(bodyArgument, value, b.mediaType)
	}
}

// pairs follows the field's style. Without one an object is JSON, and an array is a field for each item.
func (f field) pairs(name string, value *tree.Node, esc func(string) string) []pair {
	if f.style != nil {
		return f.style.pairs(name, value, esc)
	}
	return style{explode: true, asJSON: f.holdsJSON(value)}.pairs(name, value, esc)
}

func (f field) holdsJSON(value *tree.Node) bool {
	return f.style == nil && (value.Kind() == tree.Object || value.Kind() == tree.Array && isJSON(f.mediaType))
}

func (b *body) multipart(value *tree.Node) ([]byte, string, error) {
	var out bytes.Buffer
	w := multipart.NewWriter(&out)
	write := func(disposition, mediaType string, content []byte) {
		header := textproto.MIMEHeader{"Content-Disposition": {disposition}}
		if mediaType != "" {
			header.Set("Content-Type", mediaType)
		}
		part, _ := w.CreatePart(header) // A buffer cannot fail.
		_, _ = part.Write(content)
	}
	for name, member := range value.Members() {
		f, argument := b.fields[name], fmt.Sprintf("%s.%.64s", bodyArgument, name)
		isObject := func(n *tree.Node) bool { return n.Kind() == tree.Object }
		if f.file && slices.ContainsFunc(member.List(), isObject) {
			for _, one := range member.List() {
				content, mediaType, err := readFile(argument, one, f.mediaType)
				if err != nil {
					return nil, "", err
				}
				write(disposition(name)+`; filename="`+quotable(cmp.Or(one.Get("name").Text(), "file"))+`"`, mediaType, content)
			}
			continue
		}
		mediaType := strings.TrimSpace(f.mediaType)
		if f.holdsJSON(member) || f.style == nil && slices.ContainsFunc(member.List(), isObject) {
			mediaType = jsonType
		} else if f.style != nil || !plainType.MatchString(mediaType) || isJSON(mediaType) {
			mediaType = ""
		}
		for _, p := range f.pairs(name, member, asIs) {
			write(disposition(p.name), mediaType, []byte(p.value))
		}
	}
	err := w.Close()
	return out.Bytes(), w.FormDataContentType(), err
}

var plainType = regexp.MustCompile(`^[\w.+-]+/[\w.+-]+$`)

func disposition(name string) string { return `form-data; name="` + quotable(name) + `"` }

// quotable escapes a name as browsers do, and its backslashes too, so that it cannot end its quotes or its line.
func quotable(name string) string {
	var out strings.Builder
	for _, r := range name {
		if r == '"' || r == '\\' || unicode.IsControl(r) {
			out.WriteString(escape(string(r)))
		} else {
			out.WriteRune(r)
		}
	}
	return out.String()
}

// readFile reads a value of fileSchema. declared is the document's media type, if it has one.
func readFile(argument string, value *tree.Node, declared string) (content []byte, mediaType string, err error) {
	text, encoded := value.Get("text"), value.Get("base64")
	switch {
	case text == nil && encoded == nil, text.Text() != "" && encoded.Text() != "":
		return nil, "", sdk.InvalidArgument(argument, "is a file, and must have either text or base64")
	case encoded.Text() == "":
		content = []byte(text.Text())
	default:
		if content, err = base64.RawStdEncoding.DecodeString(strings.TrimRight(encoded.Text(), "=\r\n")); err != nil {
			return nil, "", sdk.InvalidArgument(argument+".base64", `must be base64 alone, with no "data:" before it`)
		}
	}
	if strings.Contains(declared, "*") {
		declared = ""
	}
	kind, parameters, err := mime.ParseMediaType(cmp.Or(value.Get("media_type").Text(), declared, mime.TypeByExtension(path.Ext(value.Get("name").Text())), binaryType))
	if mediaType = mime.FormatMediaType(kind, parameters); err != nil || !strings.Contains(mediaType, "/") {
		return nil, "", sdk.InvalidArgument(argument+".media_type", `must be such as "image/png"`)
	}
	return content, mediaType, nil
}
