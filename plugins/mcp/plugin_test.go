package mcp

import (
	"context"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/caphost/caphost/sdk/sdktest"
)

// Most other tests need a host, and are in host/e2e/mcpservers.
func TestConforms(t *testing.T) {
	type wait struct {
		Forever bool `json:"forever"`
	}
	server := mcp.NewServer(&mcp.Implementation{Name: "test", Version: "1"}, nil)
	mcp.AddTool(server, &mcp.Tool{Name: "wait", Description: "Waits.", Annotations: &mcp.ToolAnnotations{ReadOnlyHint: true}},
		func(ctx context.Context, _ *mcp.CallToolRequest, w wait) (*mcp.CallToolResult, wait, error) {
			if w.Forever {
				select {
				case <-ctx.Done():
				case <-t.Context().Done():
				}
			}
			return nil, w, nil
		})
	remote := httptest.NewServer(mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, nil))
	t.Cleanup(remote.Close)
	sdktest.Check(t, Plugin(), sdktest.Settings(map[string]any{"url": remote.URL, "prefix": ""}), sdktest.Example("wait", wait{}), sdktest.Slow("wait", wait{true}))
}
