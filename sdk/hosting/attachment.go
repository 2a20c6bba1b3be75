package hosting

import (
	"cmp"
	"encoding/json"
	"mime"
	"net/url"
	"strings"
	"unicode/utf8"

	"github.com/caphost/caphost/sdk/protocol"
)

// Attachment is one of MCP's content blocks, which both transports send.
type Attachment struct {
	// Type is image, audio, resource or resource_link.
	Type        string    `json:"type" enum:"image,audio,resource,resource_link" doc:"Its kind, as for a content block of MCP."`
	MediaType   string    `json:"mimeType,omitzero" doc:"The media type of an image, a sound or a link."`
	Data        []byte    `json:"data,omitzero" doc:"An image or a sound, in base64."`
	URI         string    `json:"uri,omitzero" doc:"Where a link leads."`
	Name        string    `json:"name,omitzero" doc:"A link's name."`
	Description string    `json:"description,omitzero" doc:"What a link leads to."`
	Resource    *Resource `json:"resource,omitzero" doc:"A file."`
}

// Resource is a file. It has either Text or Blob.
type Resource struct {
	URI       string  `json:"uri" doc:"Where it is from, or attachment:/// and its name."`
	MediaType string  `json:"mimeType" doc:"Its media type."`
	Text      *string `json:"text,omitzero" doc:"Its content, if that is text."`
	Blob      []byte  `json:"blob,omitzero" doc:"Otherwise its content, in base64."`
}

const maxAttachments = 1000

// encodeAttachments stops once there are too many.
func encodeAttachments(sent []*protocol.Attachment) []byte {
	attachments := make([]Attachment, min(len(sent), maxAttachments))
	for i := range attachments {
		attachments[i] = readAttachment(sent[i])
	}
	text, _ := json.Marshal(attachments) // Strings and bytes always encode.
	return text
}

func readAttachment(r *protocol.Attachment) Attachment {
	mediaType, _, _ := mime.ParseMediaType(r.GetMediaType()) // What cannot be read is not known.
	kind, _, _ := strings.Cut(mediaType, "/")
	data := append([]byte{}, r.GetData()...)
	switch {
	case r.Data == nil && r.GetUri() != "":
		return Attachment{Type: "resource_link", MediaType: mediaType, URI: r.GetUri(), Name: cmp.Or(r.GetName(), r.GetUri()), Description: r.GetDescription()}
	case (kind == "image" || kind == "audio") && r.GetUri() == "":
		return Attachment{Type: kind, MediaType: mediaType, Data: data}
	}
	file := &Resource{
		URI:       cmp.Or(r.GetUri(), "attachment:///"+url.PathEscape(cmp.Or(r.GetName(), "file"))),
		MediaType: cmp.Or(mediaType, "application/octet-stream"), Blob: data,
	}
	if (kind == "text" || strings.HasSuffix(mediaType, "json")) && utf8.Valid(data) {
		file.Text, file.Blob = new(string(data)), nil
	}
	return Attachment{Type: "resource", Resource: file}
}
