package readable

import (
	"bytes"
	"cmp"
	"encoding/json"
	"net/url"
	"path"
	"strings"
	"unicode"

	"github.com/dustin/go-humanize"

	"github.com/caphost/caphost/host/internal/call"
	"github.com/caphost/caphost/sdk/hosting"
)

// Indented lays valid JSON out on lines, unless it is so deep that the spaces would dwarf it.
func Indented(value []byte) string {
	var text bytes.Buffer
	if call.TooDeep(value, call.MaxDepth) || json.Indent(&text, value, "", "  ") != nil {
		return string(value)
	}
	return text.String()
}

// Attachment is one of a result's files or links.
type Attachment struct {
	// Name is a file's, and is letters, digits and "_.-". A link has none.
	Name string
	// About is its media type and size, or where a link leads. Nothing in it is hidden.
	About string
	Data  []byte
}

// Attachments reads a reply's list of them, which may be nil.
func Attachments(list []byte) []Attachment {
	var sent []hosting.Attachment
	_ = json.Unmarshal(list, &sent) // The host wrote it.
	all := make([]Attachment, len(sent))
	for i, a := range sent {
		switch file := a.Resource; {
		case a.Type == "resource_link":
			all[i].About = short("a link to " + a.URI)
		case file == nil:
			_, subtype, _ := strings.Cut(a.MediaType, "/")
			subtype, _, _ = strings.Cut(strings.TrimPrefix(subtype, "x-"), "+")
			all[i] = newFile(a.Type+"."+subtype, a.MediaType, a.Data)
		default:
			if file.Text != nil {
				file.Blob = []byte(*file.Text)
			}
			name, _, _ := strings.Cut(file.URI, "?")
			unescaped, _ := url.PathUnescape(name) // What cannot be unescaped was not escaped.
			all[i] = newFile(path.Base(cmp.Or(unescaped, name)), file.MediaType, file.Blob)
		}
	}
	return all
}

func newFile(name, mediaType string, data []byte) Attachment {
	const longest = 100 // bytes, of which the end says what it is
	name = strings.ToValidUTF8(name[max(len(name)-longest, 0):], "")
	name = strings.Trim(strings.Map(func(r rune) rune {
		if hidden(r) || !unicode.IsLetter(r) && !unicode.IsDigit(r) && r != '.' && r != '-' {
			return '_'
		}
		return r
	}, name), "_.-")
	return Attachment{Name: cmp.Or(name, "file"), About: short(mediaType) + ", " + humanize.Bytes(uint64(len(data))), Data: data}
}

func short(text string) string {
	const longest = 500
	if len(text) > longest {
		text = strings.ToValidUTF8(text[:longest], "") + "…"
	}
	return Text(text)
}
