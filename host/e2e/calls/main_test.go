// Package calls tests the one path of a call, and both transports, through the
// built binary. Start at table_test.go.
package calls

import (
	"bytes"
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"sync"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/caphost/caphost/host/internal/call"
	"github.com/caphost/caphost/host/internal/harness"
	"github.com/caphost/caphost/host/internal/harness/must"
	"github.com/caphost/caphost/sdk/hosting/testenv"
)

func TestMain(m *testing.M) {
	_ = flag.Set("test.parallel", "8") // These tests mostly wait.
	os.Exit(m.Run())
}

// compile returns the schema at a pointer into a document.
func compile(t testing.TB, document []byte, pointer string) *jsonschema.Schema {
	t.Helper()
	parsed, err := jsonschema.UnmarshalJSON(bytes.NewReader(document))
	must.Succeed(t, err)
	compiler := jsonschema.NewCompiler()
	compiler.AssertFormat()
	must.Succeed(t, compiler.AddResource("urn:document", parsed))
	schema, err := compiler.Compile("urn:document#" + pointer)
	must.Succeed(t, err)
	return schema
}

func validate(t testing.TB, schema *jsonschema.Schema, text []byte) {
	t.Helper()
	value, err := jsonschema.UnmarshalJSON(bytes.NewReader(text))
	if err == nil {
		err = schema.Validate(value)
	}
	if err != nil {
		t.Errorf("%.600s\n%v", text, err)
	}
}

// rpcReply is a reply to hold against its version's official schema.
type rpcReply struct {
	version harness.Transport
	result  string // the name of the result's definition
	body    []byte
}

var definitions sync.Map // version and name to *jsonschema.Schema

// validateOfficially is a subtest, so that it alone is skipped without the corpus.
func validateOfficially(t *testing.T, replies []rpcReply) {
	t.Run("official schema", func(t *testing.T) {
		for _, r := range replies {
			folder, success, failure := "$defs", "JSONRPCResultResponse", "JSONRPCErrorResponse"
			if r.version == harness.MCP202506 {
				folder, success, failure = "definitions", "JSONRPCResponse", "JSONRPCError"
			}
			definition := func(name string) *jsonschema.Schema {
				schema, ok := definitions.Load(string(r.version) + name)
				if !ok {
					document, err := os.ReadFile(testenv.Corpus(t, "mcp-schema", string(r.version)+".json"))
					must.Succeed(t, err)
					schema, _ = definitions.LoadOrStore(string(r.version)+name, compile(t, document, "/"+folder+"/"+name))
				}
				return schema.(*jsonschema.Schema)
			}
			if result := must.Decode[struct{ Result json.RawMessage }](t, r.body).Result; result != nil {
				validate(t, definition(success), r.body)
				validate(t, definition(r.result), result)
			} else {
				validate(t, definition(failure), r.body)
			}
		}
	})
}

type tool struct {
	Name                      string
	InputSchema, OutputSchema json.RawMessage
	Annotations               map[string]bool
}

func listTools(c harness.Client) []tool {
	t := c.Host.T
	t.Helper()
	r, err := c.RPC(harness.MCP202511, "tools/list", "", "")
	must.Succeed(t, err)
	return must.Decode[struct{ Result struct{ Tools []tool } }](t, r.Body).Result.Tools
}

// awaitRuns waits until a fixture provider has been handed n calls.
func awaitRuns(h *harness.Host, provider string, n int) {
	h.T.Helper()
	testenv.Eventually(h.T, func() error {
		if got := len(h.Journal(provider)); got < n {
			return fmt.Errorf("%s has had %d calls of %d", provider, got, n)
		}
		return nil
	})
}

const lost call.Code = "no answer"

// begin makes a call in the background. One that gets no answer has the code lost.
func begin(c harness.Client, via harness.Transport, arguments string) <-chan harness.Answer {
	answer := make(chan harness.Answer, 1)
	go func() {
		a, err := c.Try(via, "echo", arguments)
		if err != nil {
			a.Code, a.Body = lost, []byte(err.Error())
		}
		answer <- a
	}()
	return answer
}
