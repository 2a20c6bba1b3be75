package console

import (
	"mime"
	"net/http"
	"slices"
	"strconv"

	"github.com/caphost/caphost/host/internal/call"
	"github.com/caphost/caphost/host/internal/console/readable"
)

// pictures are the types that a browser only draws. SVG is not one, since it can hold a script.
var pictures = []string{"image/png", "image/jpeg", "image/gif", "image/webp"}

const download = "application/octet-stream"

// servedAs goes by a file's bytes, and never by what its provider calls it.
func servedAs(file readable.Attachment) string {
	if mediaType := http.DetectContentType(file.Data); slices.Contains(pictures, mediaType) {
		return mediaType
	}
	return download
}

// shownAttachment is in a page by its address, and never by its content.
type shownAttachment struct {
	Name, About string
	// Link is empty for a provider's link, which stays text, and for a file that another key's call got.
	Link    string
	Picture bool
}

// attach lists a result's attachments. execution is the address of the call, or empty if the visitor may not open it.
func (a *answer) attach(list []byte, execution string) {
	all := readable.Attachments(list)
	a.MoreAttachments = max(len(all)-pageSize, 0)
	for i, file := range all[:min(len(all), pageSize)] {
		shown := shownAttachment{Name: file.Name, About: file.About}
		if file.Name != "" && execution != "" {
			shown.Link, shown.Picture = execution+"/attachments/"+strconv.Itoa(i), servedAs(file) != download
		}
		a.Attachments = append(a.Attachments, shown)
	}
}

// attachment sends one file of a call from Try.
func (c *console) attachment(v *visit) (view, error) {
	_, record, err := c.tried(v)
	if err != nil {
		return view{}, err
	}
	packed, unread := c.Invoker.Whole(v.Context(), record.Tenant, record.Result, record.Large)
	if unread != nil {
		return view{}, unread
	}
	_, list := call.Unpack(packed)
	all := readable.Attachments(list)
	i, err := strconv.Atoi(v.PathValue("place"))
	if err != nil || i < 0 || i >= len(all) || all[i].Name == "" {
		return view{}, refusal{http.StatusNotFound, "There is no such attachment", "The call's own page lists those that it has."}
	}
	header := v.w.Header()
	header.Set("Content-Type", servedAs(all[i]))
	header.Set("Content-Disposition", mime.FormatMediaType("attachment", map[string]string{"filename": all[i].Name}))
	_, _ = v.w.Write(all[i].Data) // A browser that has gone cannot be told.
	return view{}, nil
}
