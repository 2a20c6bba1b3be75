package mcp

import (
	"bytes"
	"cmp"
	"context"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/caphost/caphost/sdk"
	"github.com/caphost/caphost/sdk/redact"
)

// minCopy is the length from which a string that equals an attachment's base64 is no accident.
const minCopy = 24

type toolResult struct {
	Content           []json.RawMessage
	StructuredContent json.RawMessage
	IsError           bool
	ResultType        string
}

// block is any kind of content.
type block struct {
	Type, Text, Data, MimeType, URI, Name, Description string

	Resource struct {
		URI, MimeType, Blob string
		Text                *string
	}
}

// deliver turns a server's result into the call's, and attaches what is not text.
func deliver(ctx context.Context, answer json.RawMessage, secrets *redact.Redactor) (json.RawMessage, *sdk.Error) {
	var r toolResult
	switch err := json.Unmarshal(answer, &r); {
	case err != nil || present(answer) == nil:
		return nil, &sdk.Error{Message: subject + "answered with something that is no tool's result", Cause: err}
	case r.ResultType == "input_required":
		return nil, &sdk.Error{Kind: sdk.KindRejected, Partial: true, Message: subject + "asked for more input, and elicitation and sampling are not passed through"}
	case r.ResultType != "" && r.ResultType != "complete":
		return nil, &sdk.Error{Message: subject + "answered with a task, or another kind of result that is not passed through"}
	}
	var texts []string
	var attachments []sdk.Attachment
	copies := map[string]int{} // an attachment's base64 to its number
	for _, content := range r.Content {
		var b block
		if err := json.Unmarshal(content, &b); err == nil && b.Type == "text" {
			texts = append(texts, b.Text)
			continue
		}
		attachments = append(attachments, scrub(b.attachment(content, secrets), secrets))
		if encoded := cmp.Or(b.Data, b.Resource.Blob); len(encoded) >= minCopy {
			copies[encoded] = len(attachments)
		}
	}
	result := present(r.StructuredContent)
	text := secrets.Text(strings.Join(texts, "\n"))
	if result != nil {
		result = secrets.JSON(normalize(result, copies))
	}
	switch {
	case r.IsError:
		failure := &sdk.Error{Kind: sdk.KindRejected, Partial: true, Message: "the tool reported an error"}
		if text != "" {
			failure.Detail = text
		} else if result != nil {
			failure.Detail = result
		}
		return nil, failure
	case result == nil:
		quoted, _ := jsontext.AppendQuote(nil, text) // Decoding has made it valid UTF-8.
		result = fmt.Appendf(nil, `{"text":%s}`, quoted)
	case result[0] != '{':
		result = fmt.Appendf(nil, `{"value":%s}`, result)
	}
	sdk.Attach(ctx, attachments...)
	return result, nil
}

// attachment keeps a block of an unknown kind, or a malformed one, as a file of its JSON.
func (b block) attachment(whole json.RawMessage, secrets *redact.Redactor) sdk.Attachment {
	encoded := strings.TrimRight(cmp.Or(b.Data, b.Resource.Blob), "=\r\n")
	data, err := base64.RawStdEncoding.DecodeString(encoded)
	switch file := b.Resource; {
	case err != nil:
	case (b.Type == "image" || b.Type == "audio") && len(data) > 0:
		return sdk.Attachment{MediaType: b.MimeType, Data: data}
	case b.Type == "resource_link" && b.URI != "":
		return sdk.Attachment{MediaType: b.MimeType, URI: b.URI, Name: b.Name, Description: b.Description}
	case b.Type == "resource" && file.Text != nil:
		return sdk.Attachment{MediaType: cmp.Or(file.MimeType, "text/plain"), URI: file.URI, Data: []byte(*file.Text)}
	case b.Type == "resource":
		return sdk.Attachment{MediaType: file.MimeType, URI: file.URI, Data: data}
	}
	return sdk.File("content.json", "application/json", secrets.JSON(whole))
}

func scrub(a sdk.Attachment, secrets *redact.Redactor) sdk.Attachment {
	a.MediaType, a.Name, a.URI, a.Description = secrets.Text(a.MediaType), secrets.Text(a.Name), secrets.Text(a.URI), secrets.Text(a.Description)
	if a.Data != nil {
		a.Data = []byte(secrets.Text(string(a.Data)))
	}
	return a
}

// normalize replaces each string that repeats an attachment with its number, and
// repairs one that was cut within a character. All else keeps its bytes.
func normalize(value json.RawMessage, copies map[string]int) json.RawMessage {
	if len(copies) == 0 && utf8.Valid(value) && !bytes.Contains(value, []byte(`\u`)) {
		return value
	}
	return redact.Rewrite(value, func(raw jsontext.Value) (string, bool) {
		if raw.Kind() != '"' {
			return "", false
		}
		plain, repaired := jsontext.AppendUnquote(nil, raw)
		if number := copies[string(plain)]; number > 0 {
			return fmt.Sprintf("[attachment %d]", number), true
		}
		return string(plain), repaired != nil
	})
}
