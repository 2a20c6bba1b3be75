package httpapi

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"unicode/utf8"

	"github.com/caphost/caphost/host/internal/access"
	"github.com/caphost/caphost/host/internal/catalog"
	"github.com/caphost/caphost/host/internal/rest"
	"github.com/caphost/caphost/host/internal/web"
)

var searchParameters = []string{"q", "limit"}

var listed = &catalog.Form{Render: func(t *catalog.Tool) []byte {
	text, _ := json.Marshal(t) // Schemas and strings always encode.
	return text
}}

func (a *API) capabilities(w *web.Writer, r *http.Request, caller access.Principal) error {
	listing := a.Invoker.Snapshot().Catalog.List(caller.Grants())
	tools := listing.Tools
	// Without a search the parameters are not read, as in the first release.
	if words := strings.TrimSpace(r.URL.Query().Get("q")); words != "" {
		q := rest.NewQuery(r, a.Zone, searchParameters)
		q.Check("q", utf8.RuneCountInString(words) <= catalog.MaxQuery, fmt.Sprintf("must have at most %d characters", catalog.MaxQuery))
		limit := q.Limit()
		if err := q.Err(); err != nil {
			return err
		}
		tools = listing.Find(words, limit)
	}
	pieces := [][]byte{[]byte(rest.Opening + `{"items":[`)}
	for i, tool := range tools {
		if i > 0 {
			pieces = append(pieces, comma)
		}
		pieces = append(pieces, tool.Text(listed)...)
	}
	web.Send(w, http.StatusOK, append(pieces, rest.Closed(w, []byte("]}")))...)
	return nil
}

var comma = []byte(",")
