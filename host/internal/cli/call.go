package cli

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/caphost/caphost/host/internal/access"
	"github.com/caphost/caphost/host/internal/call"
	"github.com/caphost/caphost/host/internal/console/readable"
	"github.com/caphost/caphost/sdk/hosting"
	"github.com/caphost/caphost/sdk/hosting/schema"
)

const defaultURL = "http://127.0.0.1:8080"

func (c *cli) call() *cobra.Command {
	var folder string
	cmd := command("call CAPABILITY [name=value...]", "Call a capability on a running host", cobra.MinimumNArgs(1), func(ctx context.Context, args []string) error {
		if _, err := arguments(args[1:], nil); err != nil {
			return err
		}
		if err := makeSaveFolder(folder); err != nil {
			return err
		}
		input, effect, err := describe(ctx, args[0])
		if err != nil {
			return err
		}
		words, id := args[1:], ""
		if effect != call.Query { // One that is not listed just now may be an action.
			words, id = withInvocationID(words)
		}
		body, err := arguments(words, input)
		if err != nil {
			return err
		}
		if id != "" {
			fmt.Fprintf(os.Stderr, "To retry this call, add %s=%s\n", hosting.InvocationIDField, id)
		}
		var data struct {
			Execution           call.Execution
			Result, Attachments json.RawMessage
		}
		text, err := request(ctx, http.MethodPost, "/v1/capabilities/"+url.PathEscape(args[0]), body, &data)
		listed := !c.json || folder != "" || toTerminal()
		if toTerminal() && data.Attachments != nil {
			text = bytes.Replace(text, call.Pack(data.Result, data.Attachments), data.Result, 1)
		}
		if c.json && text != nil {
			_ = printAnswer(string(text))
		}
		if refusal, ok := errors.AsType[*call.Error](err); ok {
			return errors.New(readable.Text(err.Error()) + particulars(refusal))
		}
		if err != nil && effect == call.Action {
			return fmt.Errorf("%w. The action may have happened, so retry only with the same invocation_id", err)
		}
		if err != nil || !listed {
			return err
		}
		if c.json {
			return reportAttachments(data.Attachments, folder)
		}
		e, when := data.Execution, ""
		if e.Replayed {
			when = " an earlier call with this invocation_id"
		}
		fmt.Fprintf(os.Stderr, "%s answered%s in %d ms (%s, units: %d)\n", e.Provider, when, e.DurationMS, e.ID, e.Usage.Units)
		return errors.Join(printAnswer(readable.Indented(data.Result)), reportAttachments(data.Attachments, folder))
	})
	saveFlag(cmd, &folder)
	cmd.Long = cmd.Short + ", and print the result.\n\nIt reads the key from CAPHOST_KEY, and the address from CAPHOST_URL (default " + defaultURL + ").\n" +
		"A value is text or JSON, as its field's type asks. Repeat a name to make a list. name:=JSON is always JSON, as in note:=null.\n" +
		"An action without an invocation_id gets one, which is printed first so that a retry can use it.\n" +
		"Attachments are named, and --save keeps them. --json has their content too, unless it writes to a terminal."
	return c.scriptable(cmd)
}

// withInvocationID gives words an invocation id if they have none, and returns the one that it made.
func withInvocationID(words []string) (_ []string, made string) {
	const field = hosting.InvocationIDField
	words = slices.DeleteFunc(slices.Clone(words), func(word string) bool { return word == field+"=" })
	if slices.ContainsFunc(words, func(word string) bool {
		return strings.HasPrefix(word, field+"=") || strings.HasPrefix(word, field+":=")
	}) {
		return words, ""
	}
	made = call.InvocationID.New(time.Now())
	return append(words, field+"="+made), made
}

// particulars returns a line for each thing that an error has beside its message.
func particulars(err *call.Error) (lines string) {
	if e := err.Execution; e != nil {
		lines += fmt.Sprintf("\n  execution: %s (%s)", e.ID, e.Status)
	}
	if a := err.Approval; a.ID != "" {
		lines += fmt.Sprintf("\n  approval:  %s (%s, until %s)", a.ID, a.Status, cells(a.ExpiresAt))
	}
	if len(err.Detail) > 0 {
		lines += "\n  detail:    " + readable.Text(string(err.Detail))
	}
	return lines
}

// arguments turns name=value and name:=JSON words into a JSON object. input, which may be nil,
// says which values are text.
func arguments(words []string, input *schema.Schema) ([]byte, error) {
	object := map[string]json.RawMessage{}
	lists := map[string][]json.RawMessage{}
	for _, word := range words {
		name, text, ok := strings.Cut(word, "=")
		if !ok || name == "" {
			return nil, misusef("%q is not of the form name=value", word)
		}
		var field *schema.Schema
		if input != nil {
			field = input.Property(name)
		}
		var exact bool
		if field == nil {
			name, exact = strings.CutSuffix(name, ":")
		}
		switch {
		case exact && !json.Valid([]byte(text)):
			return nil, misusef("what follows %s:= must be JSON", name)
		case field != nil && field.Type == schema.Array && !strings.HasPrefix(text, "[") && (object[name] == nil || lists[name] != nil):
			lists[name] = append(lists[name], field.Items.Literal(text))
			object[name], _ = json.Marshal(lists[name]) // Literal gives JSON.
		case object[name] != nil && input != nil:
			return nil, misusef("%q is given twice", name)
		case exact:
			object[name] = json.RawMessage(text)
		default:
			object[name] = field.Literal(text)
		}
	}
	return json.Marshal(object)
}

// outline is as much of an argument's schema as says whether a value is text.
type outline struct {
	Type  string
	Items struct{ Type string }
}

// describe returns no schema and no effect for a capability that is not listed. The call then says why.
func describe(ctx context.Context, capability string) (*schema.Schema, call.Effect, error) {
	var list struct {
		Items []struct {
			Name   string
			Effect call.Effect
			Input  struct{ Properties map[string]outline } `json:"input_schema"`
		}
	}
	if _, err := request(ctx, http.MethodGet, "/v1/capabilities?limit=1&q="+url.QueryEscape(call.Clean(capability)), nil, &list); err != nil {
		return nil, "", err
	}
	for _, item := range list.Items { // A released host does not search, and lists all.
		if item.Name == capability {
			input := new(schema.Schema)
			for name, o := range item.Input.Properties {
				input.Properties = append(input.Properties, schema.Property{Name: name, Schema: &schema.Schema{Type: o.Type, Items: &schema.Schema{Type: o.Items.Type}}})
			}
			return input, cmp.Or(item.Effect, call.Query), nil // A released host names no effect.
		}
	}
	return nil, "", nil
}

// request reads the host's data into data, and returns its whole answer.
func request[T any](ctx context.Context, method, path string, body []byte, data *T) ([]byte, error) {
	key := strings.TrimSpace(os.Getenv("CAPHOST_KEY"))
	if key == "" {
		return nil, errors.New("set CAPHOST_KEY to a tenant's key, such as the one in the data folder's first.key")
	}
	if mistake := access.Mistake(key); mistake != "" {
		return nil, errors.New("CAPHOST_KEY cannot be used: " + mistake)
	}
	base := strings.TrimRight(cmp.Or(os.Getenv("CAPHOST_URL"), defaultURL), "/")
	req, err := http.NewRequestWithContext(ctx, method, base+path, bytes.NewReader(body))
	if err != nil || req.URL.Host == "" {
		return nil, errors.New("CAPHOST_URL must be an address such as " + defaultURL)
	}
	req.Header.Set("Authorization", "Bearer "+key)
	req.Header.Set("Content-Type", "application/json")
	response, err := http.DefaultClient.Do(req)
	if err != nil {
		return nil, fmt.Errorf("%w; check that a host is running at CAPHOST_URL", err)
	}
	defer func() { _ = response.Body.Close() }()
	text, err := io.ReadAll(response.Body)
	if err != nil {
		return nil, fmt.Errorf("reading the answer: %w", err)
	}
	answer := struct {
		call.Error
		Data *T
	}{Data: data}
	switch err := json.Unmarshal(text, &answer); {
	case err != nil || answer.RequestID == "":
		return nil, fmt.Errorf("CAPHOST_URL answered %s, and not as caphost does", response.Status)
	case answer.RetryAfterSeconds > 0:
		return text, fmt.Errorf("%w (retry_after_seconds: %d)", &answer.Error, answer.RetryAfterSeconds)
	case answer.Code != "":
		return text, &answer.Error
	}
	return text, nil
}
