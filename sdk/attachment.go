package sdk

import (
	"context"

	"github.com/caphost/caphost/sdk/protocol"
)

// Attachment is an image, a sound or a file that goes with a result. With a URI
// and nil Data, it is a link to one.
type Attachment struct {
	// MediaType is such as "image/png".
	MediaType string
	// Name is a file's or a link's.
	Name string
	// URI is where it is from. It may be empty if there is Data.
	URI string
	// Description is a link's.
	Description string
	// Data is the content.
	Data []byte
}

// Image returns a picture that a model can look at.
func Image(mediaType string, data []byte) Attachment {
	return Attachment{MediaType: mediaType, Data: data}
}

// File returns a file with a name, such as "invoice.pdf".
func File(name, mediaType string, data []byte) Attachment {
	return Attachment{Name: name, MediaType: mediaType, Data: data}
}

// Attach adds to the result of the call that ctx belongs to. Clients get
// attachments beside the result, and never as text within it. In base64 they
// count towards its 8 MiB. It is safe for concurrent use.
func Attach(ctx context.Context, attachments ...Attachment) {
	if r := callOf(ctx).reports; r != nil {
		r.mu.Lock()
		defer r.mu.Unlock()
		for _, a := range attachments {
			r.attachments = append(r.attachments, &protocol.Attachment{
				MediaType: wireText(a.MediaType), Name: wireText(a.Name), Uri: wireText(a.URI), Description: wireText(a.Description), Data: a.Data,
			})
		}
	}
}
