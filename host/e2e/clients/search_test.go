package clients

import (
	"testing"

	"github.com/caphost/caphost/host/internal/harness"
	"github.com/caphost/caphost/sdk"
)

func TestClientsSearchForTools(t *testing.T) {
	t.Parallel()
	l := &harness.Listing{Attachments: map[string][]sdk.Attachment{"plot": {sdk.Image("image/png", []byte("\x89PNG"))}}}
	l.Add("plot", "Draws a chart.", false, "")
	l.Add("mail", "给客户发送一封邮件。", true, "")
	h := harness.Start(t, l.Block(t, "office")+harness.Trusted)
	c, endpoint := h.Client(), h.URL()+"/v1/mcp?tools=search"

	const saw = " 4 plot text+image mail text\n"
	if got, want := harness.Node(t, "search.js", endpoint, c.Key), "sdk"+saw+"client"+saw; got != want {
		t.Errorf("the clients saw\n%s\nwant\n%s", got, want)
	}
	if b := c.Books(); len(b.Executions) != 4 || len(b.Calls) != 4 {
		t.Errorf("four calls left %+v", b)
	}
	expect(t, harness.Inspect(t, endpoint, c.Key), "find_tools", "call_query", "call_action")
}
