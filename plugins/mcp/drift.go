package mcp

import (
	"context"
	"encoding/json"

	"github.com/caphost/caphost/sdk"
)

// checkQuery refuses to run as a query what this server calls an action. A
// tenant's server starts later than the one that lists, so it may be a newer program.
func (s *session) checkQuery(ctx context.Context, name string) *sdk.Error {
	actions := s.actions.Load()
	if actions == nil {
		definitions, failure := s.tools(ctx)
		if failure != nil {
			s.doubt()
			return failure
		}
		actions = &map[string]bool{}
		for _, definition := range definitions {
			var t tool
			_ = json.Unmarshal(definition, &t) // A hint that cannot be read is none.
			if _, seen := (*actions)[t.Name]; !seen {
				(*actions)[t.Name] = !t.Annotations.ReadOnlyHint
			}
		}
		s.actions.Store(actions)
	}
	if (*actions)[name] {
		return &sdk.Error{NotRun: true, Message: "this tenant's server no longer says that the tool only reads, so it was not called; " +
			`the operator should restart the host if the server was upgraded, or set effect = "action" for the tool`}
	}
	return nil
}
