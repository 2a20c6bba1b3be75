package formats

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/caphost/caphost/host/internal/call"
	"github.com/caphost/caphost/host/internal/harness"
	"github.com/caphost/caphost/host/internal/harness/must"
)

// From format 2 on, a folder also has a stored tenant, with all that only it can have.
const (
	customerKey = "customer.key"
	refunded    = `{"order":"done","invocation_id":"refunded"}`
	largeSize   = 65 << 10
	forCustomer = `
plugin "shop" {
  command = [env("SHOP")]
  capability "shop_refund" {
    repeat_window    = "36500d"
    record_arguments = true
  }
  capability "shop_label" { approval = true }
}
plugin "lister" {
  command = [env("LISTER")]
  settings { file = "listing.json" }
}
admin {
  listen          = "127.0.0.1:0"
  credentials_key = "this key protects only made-up test data"
}
oauth {}
`
)

// install returns an installation whose provider "lister" claims that its one tool is an action, or is not.
func install(t *testing.T, config string, action bool, env ...string) *harness.Host {
	h := harness.New(t, config, append(env,
		"SHOP="+harness.Build(t, "host/internal/harness/shop"), "LISTER="+harness.Build(t, "host/internal/harness/lister"))...)
	var listing harness.Listing
	listing.Add("send", "Sends a letter.", action, "")
	h.Write("listing.json", string(must.Get(json.Marshal(listing))))
	return h
}

func addCustomer(h *harness.Host) {
	admin := h.Admin()
	admin.Expect(http.StatusCreated, http.MethodPut, "/tenants/acme",
		`{"allow":["*"],"allow_actions":["*"],"quota":"1000/month","credentials":{"a":{"token":"seven77"}}}`)
	client, narrow := admin.NewClient(`{"tenant":"acme"}`), admin.NewClient(`{"tenant":"acme","allow":["echo/b"]}`)
	admin.NewClient(`{"role":"viewer"}`)
	h.Write("data/"+customerKey, client.Key)
	h.Write("data/narrow.key", narrow.Key)
	narrow.Expect("", harness.HTTP, "echo", `{}`, "Caphost-Subject", "customer 7")
	client.Expect("", harness.HTTP, "echo", fmt.Sprintf(`{"text":%q,"invocation_id":"large"}`, strings.Repeat("x", largeSize)))

	client.Expect("", harness.HTTP, "shop_refund", refunded)
	client.Expect(call.OutcomeUnknown, harness.HTTP, "shop_refund", `{"order":"in doubt","do":"fail","invocation_id":"unresolved"}`)
	client.Expect(call.OutcomeUnknown, harness.HTTP, "shop_refund", `{"order":"looked up","do":"fail","invocation_id":"resolved"}`)
	h.Run("execution", "resolve", harness.Get[struct{ Execution call.Execution }](client, "/v1/executions/resolved").Execution.ID, "--ran")

	client.Expect(call.ApprovalRequired, harness.HTTP, "shop_label", `{"order":"approved","invocation_id":"approved"}`)
	h.Run("approval", "approve", must.Decode[[]struct{ ID string }](h.T, h.Run("approval", "list", "--json"))[0].ID)
	client.Expect("", harness.HTTP, "shop_label", `{"order":"approved","invocation_id":"approved"}`)
	// These two expire, so they only give a migration rows to work on.
	client.Expect(call.ApprovalRequired, harness.HTTP, "shop_label", `{"order":"waiting","invocation_id":"waiting"}`)
	client.WithToken().Expect("", harness.HTTP, "echo", `{}`)
}

func hasCustomer(h *harness.Host) bool {
	_, err := os.Stat(filepath.Join(h.DataDir, customerKey))
	return err == nil
}

func clientWith(h *harness.Host, keyFile string) harness.Client {
	return harness.Client{Host: h, Key: strings.TrimSpace(must.Read(h.T, h.DataDir, keyFile))}
}

// customerAnswers adds what the admin API says of the stored tenant.
func customerAnswers(h *harness.Host, all map[string]any) {
	for _, path := range []string{
		"/tenants/acme", "/executions?tenant=acme", "/executions/unresolved", "/calls?tenant=acme", "/calls?tenant=acme&status=approval",
		"/usage?tenant=acme&group_by=key", "/usage?tenant=acme&group_by=subject",
	} {
		all["/admin/v1"+path] = must.Decode[struct{ Data any }](h.T, h.Admin().Expect(http.StatusOK, http.MethodGet, path, "").Body).Data
	}
}

func checkCustomer(t *testing.T, h *harness.Host) {
	client := clientWith(h, customerKey)
	client.Expect(call.PossibleDuplicate, harness.HTTP, "shop_refund", `{"order":"done","invocation_id":"again"}`)
	client.Expect(call.PossibleDuplicate, harness.HTTP, "shop_refund", `{"order":"in doubt","do":"fail","invocation_id":"again"}`)
	if again := client.Expect("", harness.HTTP, "shop_refund", refunded); !again.Execution.Replayed {
		t.Errorf("a refund ran again: %s", again)
	}
	if sent := client.Expect("", harness.HTTP, "send", `{"invocation_id":"letter"}`); sent.Execution.Effect != call.Action {
		t.Errorf("a tool that was accepted as an action became a query: %s", sent)
	}
	clientWith(h, "narrow.key").Expect(call.NotFound, harness.HTTP, "shop_lookup", `{"order":"any"}`)

	type echoed struct{ Text string }
	if got := harness.Get[struct{ Result echoed }](client, "/v1/executions/large").Result.Text; got != strings.Repeat("x", largeSize) {
		t.Errorf("the large result has %d bytes of text", len(got))
	}
	if got := must.Decode[echoed](t, string(client.Expect("", harness.HTTP, "echo", `{"do":"who","provider":"a"}`).Result)).Text; got != "||*******" {
		t.Errorf("the provider saw %q, and so not the tenant's credential", got)
	}
}
