package long

import (
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net/http"
	"reflect"
	"strings"
	"testing"

	"github.com/caphost/caphost/host/internal/call"
	"github.com/caphost/caphost/host/internal/harness"
	"github.com/caphost/caphost/host/internal/harness/must"
	"github.com/caphost/caphost/sdk/hosting/testenv"
)

func TestJobIsStartedWatchedAndFetched(t *testing.T) {
	t.Parallel()
	h := harness.Start(t, jobs(t)+harness.Trusted, shortLimit)
	c := h.Client()
	for _, name := range []string{"held_query", "held_action"} {
		started, header := send(t, c, http.StatusAccepted, http.MethodPost, "/v1/capabilities/"+name, named(name), "Prefer", "wait=5, Respond-Async; x=1")
		started.expect(t, call.Running, "")
		id := started.Execution.ID
		if header.Get("Location") != "/v1/executions/"+id || header.Get("Preference-Applied") != "respond-async" {
			t.Errorf("the headers are %v", header)
		}
		if e := underWay(t, c, name); e.ID != id {
			t.Errorf("its invocation id finds %+v", e)
		}
		if again := c.Expect(call.InvocationInProgress, harness.HTTP, name, named(name), "Prefer", "respond-async"); again.Execution.ID != id {
			t.Errorf("a retry got %s", again)
		}
	}
	query, action := awaitEnd(t, c, "held_query"), awaitEnd(t, c, "held_action")
	read(t, c, "held_action", pastLimit).expect(t, call.Running, "")
	for name, ended := range map[string]func() state{"held_query": query, "held_action": action} {
		h.Release("jobs", name)
		s := ended()
		s.expect(t, call.Succeeded, "")
		contains(t, s.Result, name)
		if (s.Arguments != nil) != (name == "held_action") {
			t.Errorf("%s is read back with the arguments %s", name, s.Arguments)
		}
	}
	if b := c.Books(); len(b.Executions) != 2 {
		t.Errorf("the ledger has %+v", b.Executions)
	}

	// What needs no waiting is answered as it would be without the header.
	replay, header := send(t, c, http.StatusOK, http.MethodPost, "/v1/capabilities/held_action", named("held_action"), "Prefer", "respond-async")
	if !replay.Execution.Replayed || header.Get("Location")+header.Get("Preference-Applied") != "" {
		t.Errorf("a replay is %+v, with %v", replay, header)
	}
	c.Expect(call.InvalidArgument, harness.HTTP, "held_query", `{"name":[]}`, "Prefer", "respond-async")
	for _, wait := range []string{"30", "-1s", "soon"} {
		send(t, c, http.StatusBadRequest, http.MethodGet, "/v1/executions/held_query?wait="+wait, "")
	}
	send(t, c, http.StatusNotFound, http.MethodGet, "/v1/executions/nothing?wait=1m", "")
}

func TestFailureIsReadBackAsItWasTold(t *testing.T) {
	t.Parallel()
	h := harness.Start(t, jobs(t, noOwnGetExecution)+harness.Trusted)
	c := h.Client()
	for _, test := range []struct {
		capability, do  string
		code            call.Code
		message, detail string
	}{
		{"held_query", "reject", call.RequestRejected, "there is no such job", `["no"]`},
		{"held_action", "reject", call.RequestRejected, "there is no such job", `["no"]`},
		{"held_query", "fail", call.ProviderFailed, "request_id", ""},
		{"held_action", "fail", call.OutcomeUnknown, "may have happened", ""},
	} {
		name := test.capability + "-" + test.do
		h.Release("jobs", name)
		told := c.Expect(test.code, harness.HTTP, test.capability, named(name, `"do":"`+test.do+`"`)).Error
		contains(t, told.Message, test.message)
		if string(told.Detail) != test.detail {
			t.Errorf("%s has the detail %s", name, told.Detail)
		}
		s := read(t, c, name, "0s")
		s.Error.Execution = &s.Execution
		// The request_id is the call's own, since the cause is logged under that.
		for via, got := range map[string]call.Error{"HTTP": *s.Error, "get_execution": getExecution(t, c, test.code, name, "0").told(t)} {
			if !reflect.DeepEqual(got, told) {
				t.Errorf("%s over %s is\n%#v, and its caller was told\n%#v", name, via, got, told)
			}
		}
	}
}

func TestCancel(t *testing.T) {
	t.Parallel()
	h := harness.Start(t, harness.Shop(t, "shop", "")+jobs(t, `calls = ["*/shop"]`)+harness.Trusted+stranger)
	c := h.Client()
	const endless = `"millis":3600000`

	for _, test := range []struct {
		name, capability, do string
		status               call.Status
		code                 call.Code
	}{
		{"query", "shop_report", "", call.Failed, call.Cancelled},
		{"silent", "shop_restock", "", call.Unknown, call.OutcomeUnknown},
		{"undone", "shop_restock", "undo", call.Failed, call.Cancelled},
		{"finished", "shop_restock", "finish", call.Succeeded, ""},
	} {
		t.Run(test.name, func(t *testing.T) {
			caller := background(t, func() (harness.Answer, error) {
				return c.Try(harness.HTTP, test.capability, named(test.name, endless, `"do":"`+test.do+`"`))
			})
			id := underWay(t, c, test.name).ID
			s := cancel(t, c, id)
			s.expect(t, test.status, test.code)
			if a := caller(); a.Code != test.code || a.Execution.ID != id || test.code == call.Cancelled && a.Status != http.StatusConflict {
				t.Errorf("its caller got %s", a)
			}
			if again := cancel(t, c, test.name); !reflect.DeepEqual(again, s) {
				t.Errorf("once it had ended, it changed from %+v to %+v", s, again)
			}
		})
	}

	for capability, want := range map[string]call.Code{"parent_query": call.Cancelled, "parent_action": call.OutcomeUnknown} {
		t.Run("the child of "+capability, func(t *testing.T) {
			parent, child := begin(t, c, capability, named(capability)), ""
			testenv.Eventually(t, func() error {
				for _, e := range harness.List[call.Execution](c, "/v1/executions") {
					if e.ParentID == parent {
						child = e.ID
						return nil
					}
				}
				return errors.New("it has no child")
			})
			underWay(t, c, child)
			if p, c := cancel(t, c, parent).Execution, awaitEnd(t, c, child)().Execution; p.ErrorCode != want || c.ErrorCode != want {
				t.Errorf("the parent is %+v, and its child %+v", p, c)
			}
		})
	}

	t.Run("another tenant", func(t *testing.T) {
		id, other := begin(t, c, "held_query", named("private")), h.NewClient("stranger")
		for _, name := range []string{id, "private"} {
			send(t, other, http.StatusNotFound, http.MethodGet, "/v1/executions/"+name+"?wait=1m", "")
			send(t, other, http.StatusNotFound, http.MethodPost, "/v1/executions/"+name+"/cancel", "")
		}
		send(t, harness.Client{Host: h}, http.StatusUnauthorized, http.MethodPost, "/v1/executions/"+id+"/cancel", "")
		send(t, c, http.StatusMethodNotAllowed, http.MethodGet, "/v1/executions/"+id+"/cancel", "")
		h.Release("jobs", "private")
		awaitEnd(t, c, id)().expect(t, call.Succeeded, "")
	})
	c.Books()
}

// post returns a request with the client's key.
func post(ctx context.Context, c harness.Client, path, body string) *http.Request {
	request := must.Get(http.NewRequestWithContext(ctx, http.MethodPost, c.Host.URL()+path, strings.NewReader(body)))
	request.Header.Set("Authorization", "Bearer "+c.Key)
	return request
}

// fetch returns a response's protocol and body.
func fetch(client *http.Client, request *http.Request) (string, error) {
	response, err := client.Do(request)
	if err != nil {
		return "", err
	}
	defer func() { _ = response.Body.Close() }()
	body, err := io.ReadAll(response.Body)
	return response.Proto + " " + string(body), err
}

func TestHangingUpCancelsNothing(t *testing.T) {
	t.Parallel()
	h := harness.Start(t, jobs(t)+harness.Trusted)
	c := h.Client()
	for name, request := range map[string]struct{ path, body string }{
		"http": {"/v1/capabilities/held_query", named("http")},
		"mcp":  {"/v1/mcp", `{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"held_action","arguments":` + named("mcp") + `}}`},
	} {
		ctx, hangUp := context.WithCancel(t.Context())
		hungUp := background(t, func() (bool, error) {
			_, err := fetch(http.DefaultClient, post(ctx, c, request.path, request.body))
			return errors.Is(err, context.Canceled), nil
		})
		underWay(t, c, name)
		if hangUp(); !hungUp() {
			t.Errorf("%s was answered before it hung up", name)
		}
		read(t, c, name, "200ms").expect(t, call.Running, "")
		h.Release("jobs", name)
		awaitEnd(t, c, name)().expect(t, call.Succeeded, "")
	}
}

func TestHTTPCallerWaitsAsLongAsItTakes(t *testing.T) {
	t.Parallel()
	h := harness.New(t, jobs(t)+harness.Trusted, shortLimit, promptReply)
	trusted := h.Certify()
	h.Env = append(h.Env, "CAPHOST_SERVER__TLS_CERT=cert.pem", "CAPHOST_SERVER__TLS_KEY=key.pem")
	h.Start()
	answers := map[string]func() string{}
	for _, protocol := range []string{"HTTP/1.1", "HTTP/2.0"} {
		client := &http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: trusted}, ForceAttemptHTTP2: protocol == "HTTP/2.0"}}
		answers[protocol] = background(t, func() (string, error) {
			return fetch(client, post(t.Context(), h.Client(), "/v1/capabilities/slow_compute", `{"seconds":2,"label":"late"}`))
		})
	}
	for protocol, answer := range answers {
		contains(t, answer(), protocol, `"status":"succeeded"`, `"result":{"name":"late"}`)
	}
}
