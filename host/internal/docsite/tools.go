package docsite

import (
	"cmp"
	"errors"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/caphost/caphost/host/internal/docsite/content"
	"github.com/caphost/caphost/sdk/openapi"
)

// request is a call to a tool, with what it may see.
type request struct {
	arguments
	edition *edition
	view    *content.View
	host    string
}

// These say nothing of what was asked for, so hidden and missing read the same.
var (
	errNoTutorial          = errors.New("tutorial not found; use the slug of a tutorial in docs_list_catalog")
	errNoPlatform          = errors.New("platform not found; use one from docs_list_platforms")
	errNoOperation         = errors.New("operation not found; use an id from docs_list_operations")
	errNoOperationPlatform = errors.New("operation not found: platform not found; use one from docs_list_platforms")
	errNoRef               = errors.New("ref not found; use a $ref that this operation shows")
)

func listCatalog(r request) (any, error) {
	return paginate(r.arguments, r.view.Catalog, func(item content.Item) content.Item { return item }), nil
}

type platformItem struct {
	Platform   string `json:"platform"`
	Title      string `json:"title"`
	IsDetailed bool   `json:"isDetailed"`
	YAMLBytes  int    `json:"yamlBytes"`
}

func listPlatforms(r request) (any, error) {
	return paginate(r.arguments, r.view.Platforms, func(p *content.Platform) platformItem {
		return platformItem{p.Name, p.Label(), len(p.Operations) > 0, p.SourceBytes}
	}), nil
}

const maxMarkdown = 20 << 10

type tutorialResult struct {
	Title       string         `json:"title"`
	Slug        string         `json:"slug"`
	Locale      content.Locale `json:"locale"`
	PublishedAt *string        `json:"publishedAt"`
	Truncated   bool           `json:"truncated"`
	NextOffset  int            `json:"next_offset,omitzero"`
	Markdown    string         `json:"markdown"`
}

func getTutorial(r request) (any, error) {
	t := r.view.Tutorial(r.text["slug"])
	if t == nil {
		return nil, errNoTutorial
	}
	start := boundary(t.Markdown, r.numbers["offset"])
	end := boundary(t.Markdown, start+maxMarkdown)
	result := tutorialResult{Title: t.Title, Slug: t.Slug, Locale: cmp.Or(t.Locale, r.locale), Markdown: t.Markdown[start:end]}
	if end < len(t.Markdown) {
		result.Truncated, result.NextOffset = true, end
	}
	if !t.PublishedAt.IsZero() {
		result.PublishedAt = new(t.PublishedAt.Format(time.RFC3339))
	}
	return result, nil
}

// boundary returns the last place at or before i that is between characters.
func boundary(s string, i int) int {
	if i >= len(s) {
		return len(s)
	}
	for i > 0 && !utf8.RuneStart(s[i]) {
		i--
	}
	return i
}

type operationItem struct {
	ID         string `json:"id"`
	Method     string `json:"method"`
	Path       string `json:"path"`
	Summary    string `json:"summary"`
	Tag        string `json:"tag"`
	Deprecated bool   `json:"deprecated"`
}

type operationList struct {
	Platform string `json:"platform"`
	Title    string `json:"title"`
	list[operationItem]
}

func listOperations(r request) (any, error) {
	p := r.view.Platform(r.text["platform"])
	if p == nil {
		return nil, errNoPlatform
	}
	tag, words := r.text["tag"], strings.Fields(strings.ToLower(r.text["query"]))
	var found []*openapi.Operation
	for _, op := range p.Operations {
		if (tag == "" || slices.ContainsFunc(op.Tags, func(t string) bool { return strings.EqualFold(t, tag) })) && mentions(op, words) {
			found = append(found, op)
		}
	}
	return operationList{p.Name, p.Label(), paginate(r.arguments, found, func(op *openapi.Operation) operationItem {
		return operationItem{op.ID, op.Method, op.Path, op.Summary, op.Tag(), op.Deprecated}
	})}, nil
}

func mentions(op *openapi.Operation, words []string) bool {
	if len(words) == 0 {
		return true
	}
	text := strings.ToLower(strings.Join(append([]string{op.ID, op.Method, op.Path, op.Summary, op.Description}, op.Tags...), " "))
	return !slices.ContainsFunc(words, func(word string) bool { return !strings.Contains(text, word) })
}

func getOperation(r request) (any, error) {
	p := r.view.Platform(r.text["platform"])
	if p == nil {
		return nil, errNoOperationPlatform
	}
	op := p.Operation(r.text["opId"])
	if op == nil {
		return nil, errNoOperation
	}
	if r.text["ref"] == "" {
		return jsontext.Value(op.View()), nil
	}
	view, ok := op.Follow(r.text["ref"])
	if !ok {
		return nil, errNoRef
	}
	return jsontext.Value(view), nil
}
