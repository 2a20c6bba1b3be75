package mcp

import (
	"crypto/sha256"
	"encoding/json"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/caphost/caphost/host/internal/access"
	"github.com/caphost/caphost/host/internal/call"
	"github.com/caphost/caphost/host/internal/catalog"
	"github.com/caphost/caphost/sdk/hosting/schema"
)

// maxKept bounds the bytes of whole lists that are kept. Further lists are
// joined from their tools for each request.
const maxKept = 32 << 20

// lists holds one catalog's whole lists. The text of each tool outlives it.
type lists struct {
	catalog   *catalog.Catalog
	byGrants  sync.Map // their ID to []byte
	byContent sync.Map // a digest of names to []byte, so that equal lists are kept once
	kept      atomic.Int64
}

func (l *lists) of(grants access.Grants) []byte {
	if list, ok := l.byGrants.Load(grants.ID()); ok {
		return list.([]byte)
	}
	tools := l.catalog.List(grants).Tools
	if hasGetExecution(l.catalog, grants) {
		at, _ := slices.BinarySearchFunc(tools, getExecutionName, func(t *catalog.Tool, name string) int { return strings.Compare(t.Name, name) })
		tools = slices.Insert(slices.Clone(tools), at, getExecutionTool())
	}
	var names []byte
	for _, tool := range tools {
		names = append(append(names, '\n'), tool.Name...)
		for _, provider := range tool.Providers {
			names = append(append(names, ' '), provider...)
		}
	}
	content := sha256.Sum256(names)
	list, ok := l.byContent.Load(content)
	if !ok {
		fresh := join(tools, listed)
		if l.kept.Load() >= maxKept {
			return fresh
		}
		if list, ok = l.byContent.LoadOrStore(content, fresh); !ok {
			l.kept.Add(int64(len(fresh)))
		}
	}
	l.byGrants.Store(grants.ID(), list)
	return list.([]byte)
}

func join(tools []*catalog.Tool, form *catalog.Form) []byte {
	pieces, comma := [][]byte{[]byte("[")}, []byte(",")
	for i, tool := range tools {
		if i > 0 {
			pieces = append(pieces, comma)
		}
		pieces = append(pieces, tool.Text(form)...)
	}
	return slices.Concat(append(pieces, []byte("]"))...)
}

type annotations struct {
	ReadOnly    bool  `json:"readOnlyHint"`
	Destructive bool  `json:"destructiveHint"`
	Idempotent  *bool `json:"idempotentHint,omitempty"` // It means nothing for a query.
	OpenWorld   bool  `json:"openWorldHint"`
}

var listed = &catalog.Form{Render: render}

func render(t *catalog.Tool) []byte {
	hints := annotations{ReadOnly: t.Effect == call.Query, Destructive: t.Destructive, OpenWorld: t.Providers != nil || t.Name != getExecutionName && t.Name != findToolsName}
	if t.Effect == call.Action {
		hints.Idempotent = &t.Idempotent
	}
	text, _ := json.Marshal(struct { // Schemas and strings always encode.
		Name        string         `json:"name"`
		Title       string         `json:"title,omitempty"`
		Description string         `json:"description"`
		Input       *schema.Schema `json:"inputSchema"`
		Output      *schema.Schema `json:"outputSchema,omitempty"`
		Annotations annotations    `json:"annotations"`
	}{t.Name, t.Title, t.Description, t.Input, t.Output, hints})
	return text
}
