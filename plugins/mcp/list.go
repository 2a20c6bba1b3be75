package mcp

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"strings"
	"time"
	"unicode"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/caphost/caphost/plugins/internal/connector"
	"github.com/caphost/caphost/sdk"
)

const (
	listTimeout = 25 * time.Second
	maxPages    = 10_000
	maxListing  = 32 << 20
)

type toolPage struct {
	Tools      []json.RawMessage `json:"tools"`
	NextCursor string            `json:"nextCursor,omitempty"`
}

// tool is what is used of a server's definition. idempotentHint is not: it would
// let a server switch off the host's guard against repeats.
type tool struct {
	Name, Title, Description  string
	InputSchema, OutputSchema json.RawMessage
	Annotations               struct {
		Title           string
		ReadOnlyHint    bool
		DestructiveHint *bool
	}
	Execution struct{ TaskSupport string }
}

func (p *plugin) list(ctx context.Context) (listing sdk.Listing, err error) {
	err = p.use(ctx, "", func(s *session) *sdk.Error {
		ctx, cancel := context.WithTimeout(ctx, listTimeout)
		defer cancel()
		definitions, failure := s.tools(ctx)
		if failure != nil {
			s.doubt()
			return failure
		}
		listing = p.settings.offer(p.setup.Name, definitions)
		return nil
	})
	if names := p.settings.lacking(ctx); err != nil && len(names) > 0 {
		err = fmt.Errorf(`%w; it is listed without {{%s}}, so if it needs that, add credentials { %[2]s = env("…") } to the plugin's block`, err, names[0])
	}
	return listing, err
}

// tools returns the definitions on every page, without secrets.
func (s *session) tools(ctx context.Context) (definitions []json.RawMessage, _ *sdk.Error) {
	size, seen := 0, map[string]bool{}
	for cursor := ""; ; {
		page, failure := s.page(ctx, cursor)
		if failure != nil {
			return nil, failure
		}
		for _, definition := range page.Tools {
			definitions, size = append(definitions, s.secrets.JSON(definition)), size+len(definition)
		}
		switch cursor, size = page.NextCursor, size+len(page.NextCursor); {
		case size > maxListing:
			return nil, &sdk.Error{Message: fmt.Sprintf("%slists over %d MiB of tools", subject, maxListing>>20)}
		case cursor == "":
			return definitions, nil
		case seen[cursor] || len(seen) == maxPages:
			return nil, &sdk.Error{Message: subject + "lists pages of tools without end"}
		}
		seen[cursor] = true
	}
}

func (s *session) page(ctx context.Context, cursor string) (page toolPage, _ *sdk.Error) {
	result, failure := s.ask(ctx, &exchange{lists: true}, func(ctx context.Context) error {
		_, err := s.client.ListTools(ctx, &mcp.ListToolsParams{Cursor: cursor})
		return err
	})
	if failure == nil && (json.Unmarshal(result, &page) != nil || !bytes.Contains(result, []byte(`"tools"`))) {
		failure = &sdk.Error{Message: subject + "answered tools/list with something that is no list of tools"}
	}
	return page, failure
}

// toolsWithHeaders is what the client needs of a page: the tools that have arguments to be copied into headers.
func toolsWithHeaders(result json.RawMessage) json.RawMessage {
	var page toolPage
	_ = json.Unmarshal(result, &page) // session.page reports a fault.
	kept := []mcp.Tool{}
	for _, definition := range page.Tools {
		var t tool
		if bytes.Contains(definition, []byte("x-mcp-header")) && json.Unmarshal(definition, &t) == nil {
			kept = append(kept, mcp.Tool{Name: t.Name, InputSchema: t.InputSchema})
		}
	}
	text, _ := json.Marshal(map[string][]mcp.Tool{"tools": kept}) // It was decoded from JSON.
	return text
}

func (s settings) offer(provider string, definitions []json.RawMessage) sdk.Listing {
	listing := sdk.Listing{Pinned: s.Pinned}
	var all []sdk.RawCapability
	var reasons []string
	seen := map[string]bool{}
	for i, definition := range definitions {
		var t tool
		wrong, mistyped := errors.AsType[*json.UnmarshalTypeError](json.Unmarshal(definition, &t))
		var reason string
		switch {
		case t.Name == "":
			t.Name, reason = fmt.Sprintf("tool %d", i+1), "it has no name"
		case mistyped:
			reason = fmt.Sprintf("its %s is of the wrong type: %s", strings.ToLower(wrong.Field), wrong.Value)
		case seen[t.Name]:
			reason = "the server lists this name twice, and the first is used"
		case t.Execution.TaskSupport == "required":
			reason = "it can only be run as a task, and tasks are not passed through"
		}
		all, reasons, seen[t.Name] = append(all, t.capability()), append(reasons, reason), true
	}
	s.Name(provider, all)
	chosen, unmatched := s.Choose(provider, all, func(glob string, i int) bool { return connector.Matches([]string{glob}, all[i].Origin) })
	for _, i := range chosen {
		if reasons[i] == "" {
			listing.Capabilities = append(listing.Capabilities, all[i])
		} else {
			listing.Skipped = append(listing.Skipped, sdk.Skipped{Origin: all[i].Origin, Reason: reasons[i]})
		}
	}
	listing.Skipped = append(listing.Skipped, unmatched...)
	return listing
}

func (t tool) capability() sdk.RawCapability {
	c := sdk.RawCapability{
		Name: t.Name, Origin: t.Name, Title: cmp.Or(t.Title, t.Annotations.Title), Action: !t.Annotations.ReadOnlyHint,
		Input: withoutNulls(present(t.InputSchema)), Output: present(t.OutputSchema),
	}
	if c.Title == "" && strings.ContainsFunc(t.Name, func(r rune) bool { return r > unicode.MaxASCII }) {
		c.Title = t.Name // The name that clients call cannot hold it.
	}
	c.Description = cmp.Or(t.Description, c.Title, t.Name)
	c.Policy.Additive = c.Action && t.Annotations.DestructiveHint != nil && !*t.Annotations.DestructiveHint
	return c
}

// withoutNulls drops a schema's own keywords that are null, as Go servers write an empty "required".
func withoutNulls(schema json.RawMessage) json.RawMessage {
	var keywords map[string]json.RawMessage
	if !bytes.Contains(schema, []byte("null")) || json.Unmarshal(schema, &keywords) != nil {
		return schema
	}
	maps.DeleteFunc(keywords, func(_ string, value json.RawMessage) bool { return present(value) == nil })
	text, _ := json.Marshal(keywords) // It was decoded from JSON.
	return text
}

// present returns nil for null, which some servers write for all that is absent.
func present(value json.RawMessage) json.RawMessage {
	if string(value) == "null" {
		return nil
	}
	return value
}
