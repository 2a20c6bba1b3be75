package harness

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"path/filepath"
	"strings"
	"time"

	"github.com/caphost/caphost/host/internal/call"
	"github.com/caphost/caphost/sdk/hosting/testenv"
)

// Transport is a way to make a call: HTTP, or a version of MCP.
type Transport string

// The transports.
const (
	HTTP      Transport = "http"
	MCP202506 Transport = "2025-06-18"
	MCP202511 Transport = "2025-11-25"
	MCP202607 Transport = "2026-07-28"
)

// Transports is all of them.
var Transports = []Transport{HTTP, MCP202506, MCP202511, MCP202607}

var httpClient = &http.Client{Timeout: 2 * time.Minute, Transport: &http.Transport{MaxIdleConnsPerHost: 256}}

// Client calls a host with one key. It is safe for concurrent use.
type Client struct {
	Host *Host
	Key  string
}

// Client returns a client with the key in first.key.
func (h *Host) Client() Client {
	return Client{h, strings.TrimSpace(h.read(filepath.Join(h.DataDir, "first.key")))}
}

// NewClient returns a client with a new key of the tenant.
func (h *Host) NewClient(tenant string) Client {
	h.T.Helper()
	return Client{h, strings.TrimSpace(h.Run("key", "create", "--tenant", tenant))}
}

// Response is an HTTP response, read whole.
type Response struct {
	Status int
	Header http.Header
	Body   []byte
}

// Do sends a request with the key, if there is one, and header's pairs of name
// and value. An error means that no whole response arrived.
func (c Client) Do(method, path, body string, header ...string) (Response, error) {
	return send(method, c.Host.URL()+path, c.Key, body, header)
}

func send(method, url, key, body string, header []string) (Response, error) {
	request, err := http.NewRequest(method, url, strings.NewReader(body))
	if err != nil {
		return Response{}, err
	}
	if key != "" {
		request.Header.Set("Authorization", "Bearer "+key)
	}
	request.Header.Set("Content-Type", "application/json")
	for i := 0; i < len(header); i += 2 {
		request.Header.Set(header[i], header[i+1])
	}
	if name := request.Header.Get("Host"); name != "" {
		request.Host = name
	}
	response, err := httpClient.Do(request)
	if err != nil {
		return Response{}, err
	}
	defer func() { _ = response.Body.Close() }()
	text, err := io.ReadAll(response.Body)
	return Response{response.StatusCode, response.Header, text}, err
}

// RPC sends an MCP request as its version asks. members is the inside of
// params, and tool is the name in a tools/call.
func (c Client) RPC(version Transport, method, tool, members string, header ...string) (Response, error) {
	header = append([]string{"MCP-Protocol-Version", string(version), "Accept", "application/json, text/event-stream"}, header...)
	if version == MCP202607 {
		header = append([]string{"Mcp-Method", method}, header...)
		if tool != "" {
			header = append([]string{"Mcp-Name", tool}, header...)
		}
		members = strings.TrimPrefix(members+`,"_meta":{"io.modelcontextprotocol/protocolVersion":"2026-07-28","io.modelcontextprotocol/clientCapabilities":{}}`, ",")
	}
	return c.Do(http.MethodPost, "/v1/mcp", fmt.Sprintf(`{"jsonrpc":"2.0","id":1,"method":%q,"params":{%s}}`, method, members), header...)
}

// Answer is a call's end, in the same form for every transport.
type Answer struct {
	Response
	// Error has an empty Code on success, and Execution whenever one was sent.
	call.Error
	Result json.RawMessage
}

func (a Answer) String() string { return fmt.Sprintf("%d %.600s", a.Status, a.Body) }

// Try makes a call. An error means that no answer arrived, or none of the right form.
func (c Client) Try(via Transport, capability, arguments string, header ...string) (a Answer, err error) {
	if via == HTTP {
		a.Response, err = c.Do(http.MethodPost, "/v1/capabilities/"+capability, arguments, header...)
	} else {
		a.Response, err = c.RPC(via, "tools/call", capability, fmt.Sprintf(`"name":%q,"arguments":%s`, capability, arguments), header...)
	}
	if err != nil {
		return a, err
	}
	a.RequestID = a.Header.Get("X-Request-Id")
	type data struct {
		Execution *call.Execution
		Result    json.RawMessage
	}
	var body struct {
		Data   *data
		Result struct {
			StructuredContent *data
			Content           []struct{ Text string }
			IsError           bool
		}
		Error struct{ Code int }
	}
	if err := json.Unmarshal(a.Body, &body); err != nil {
		return a, fmt.Errorf("%w in %s", err, a)
	}
	switch result := body.Result; {
	case body.Data != nil:
		a.Execution, a.Result = body.Data.Execution, body.Data.Result
	case result.StructuredContent != nil && !result.IsError:
		a.Execution, a.Result = result.StructuredContent.Execution, result.StructuredContent.Result
	case result.IsError && len(result.Content) == 1:
		err = json.Unmarshal([]byte(result.Content[0].Text), &a.Error)
	case body.Error.Code == -32602 && a.Status == http.StatusOK:
		a.Code = call.NotFound
	default:
		err = json.Unmarshal(a.Body, &a.Error)
	}
	if err != nil || a.Code == "" && a.Execution == nil {
		return a, fmt.Errorf("neither a result nor an error: %s", a)
	}
	return a, nil
}

// Expect makes a call that must end with the code, which is empty for success.
func (c Client) Expect(code call.Code, via Transport, capability, arguments string, header ...string) Answer {
	c.Host.T.Helper()
	a, err := c.Try(via, capability, arguments, header...)
	if err != nil || a.Code != code {
		c.Host.T.Fatalf("%s %.200s over %s: want %q, got %s (error: %v)", capability, arguments, via, code, a, err)
	}
	return a
}

// Insist calls echo over HTTP, again if a busy machine made the ledger seem unavailable.
func (c Client) Insist(arguments string) (a Answer) {
	c.Host.T.Helper()
	testenv.Eventually(c.Host.T, func() (err error) {
		if a, err = c.Try(HTTP, "echo", arguments); err == nil && a.Code == call.LedgerUnavailable {
			return &a.Error
		}
		return err
	})
	return a
}

// Get returns the data of a route that must answer 200.
func Get[T any](c Client, path string) T {
	c.Host.T.Helper()
	var body struct{ Data T }
	r, err := c.Do(http.MethodGet, path, "")
	if err != nil || r.Status != http.StatusOK || json.Unmarshal(r.Body, &body) != nil {
		c.Host.T.Fatalf("GET %s: %d %.600s (error: %v)", path, r.Status, r.Body, err)
	}
	return body.Data
}

// List returns the items of every page of a list.
func List[T any](c Client, path string) []T {
	c.Host.T.Helper()
	var items []T
	joint := "?"
	if strings.Contains(path, "?") {
		joint = "&"
	}
	for next := path; ; {
		page := Get[struct {
			Items []T
			Next  string `json:"next_cursor"`
		}](c, next)
		if items = append(items, page.Items...); page.Next == "" {
			return items
		}
		next = path + joint + "cursor=" + page.Next
	}
}
