// Command lister is a provider for tests, whose raw capabilities are those in a
// file. Each returns its origin and its arguments, and is noted in a journal.
package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/caphost/caphost/sdk"
)

type settings struct {
	File sdk.Path `json:"file" doc:"A harness.Listing, as JSON."`
}

func main() {
	var listed struct {
		sdk.Listing
		Attachments map[string][]sdk.Attachment
		Require     []string
	}
	var journal *os.File
	configure := func(_ context.Context, setup sdk.Setup, s settings) (sdk.Limits, error) {
		text, err := os.ReadFile(string(s.File))
		if err = errors.Join(err, json.Unmarshal(text, &listed)); err != nil {
			return sdk.Limits{}, err
		}
		setup.Require(listed.Require...)
		journal, err = os.OpenFile(filepath.Join(setup.StateDir, "journal"), os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
		return sdk.Limits{}, err
	}
	run := func(ctx context.Context, origin string, arguments json.RawMessage) (json.RawMessage, error) {
		call := sdk.Call(ctx)
		if _, err := fmt.Fprintln(journal, call.Tenant, call.InvocationID, call.ExecutionID); err != nil {
			return nil, err
		}
		sdk.Attach(ctx, listed.Attachments[origin]...)
		return json.Marshal(struct {
			Origin    string          `json:"origin"`
			Arguments json.RawMessage `json:"arguments"`
		}{origin, arguments})
	}
	sdk.Serve(sdk.New("lister", sdk.Settings(configure), sdk.Raw(func(context.Context) (sdk.Listing, error) { return listed.Listing, nil }, run)))
}
