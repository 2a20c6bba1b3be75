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
	"strings"

	"github.com/spf13/cobra"

	"github.com/caphost/caphost/host/internal/access"
	"github.com/caphost/caphost/host/internal/call"
	"github.com/caphost/caphost/sdk/hosting/schema"
)

const defaultURL = "http://127.0.0.1:8080"

func (c *cli) call() *cobra.Command {
	cmd := command("call CAPABILITY [name=value...]", "Call a capability on a running host", cobra.MinimumNArgs(1), func(ctx context.Context, args []string) error {
		if _, err := arguments(args[1:], nil); err != nil {
			return err
		}
		input, err := inputSchema(ctx, args[0])
		if err != nil {
			return err
		}
		body, err := arguments(args[1:], input)
		if err != nil {
			return err
		}
		var data struct {
			Execution call.Execution
			Result    json.RawMessage
		}
		text, err := request(ctx, http.MethodPost, "/v1/capabilities/"+url.PathEscape(args[0]), body, &data)
		if c.json {
			_, _ = os.Stdout.Write(text)
		}
		if err != nil || c.json {
			return err
		}
		e := data.Execution
		fmt.Fprintf(os.Stderr, "%s answered in %d ms (%s, units: %d)\n", e.Provider, e.DurationMS, e.ID, e.Usage.Units)
		return printJSON(data.Result)
	})
	cmd.Long = cmd.Short + ", and print the result.\n\nIt reads the key from CAPHOST_KEY, and the address from CAPHOST_URL (default " + defaultURL + ").\n" +
		"A value is text or JSON, as its field's type asks. Repeat a name to make a list."
	return c.scriptable(cmd)
}

// arguments turns name=value words into a JSON object. input, which may be nil,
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
		switch {
		case field != nil && field.Type == schema.Array && !strings.HasPrefix(text, "["):
			lists[name] = append(lists[name], field.Items.Literal(text))
			object[name], _ = json.Marshal(lists[name]) // Literal gives JSON.
		case object[name] != nil && input != nil:
			return nil, misusef("%q is given twice", name)
		default:
			object[name] = field.Literal(text)
		}
	}
	return json.Marshal(object)
}

// inputSchema is nil for a capability that is not listed. The call then says why.
func inputSchema(ctx context.Context, capability string) (*schema.Schema, error) {
	var list struct {
		Items []struct {
			Name  string
			Input json.RawMessage `json:"input_schema"`
		}
	}
	if _, err := request(ctx, http.MethodGet, "/v1/capabilities", nil, &list); err != nil {
		return nil, err
	}
	for _, item := range list.Items {
		if item.Name == capability {
			return schema.Parse(item.Input)
		}
	}
	return nil, nil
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
