package calls

import (
	"context"
	"fmt"
	"maps"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/caphost/caphost/host/internal/call"
	"github.com/caphost/caphost/host/internal/harness"
	"github.com/caphost/caphost/host/internal/harness/must"
	"github.com/caphost/caphost/host/internal/status"
)

func TestCallsGoOnWhileAnOutsideNATSIsStopped(t *testing.T) {
	t.Parallel()
	address, dir := harness.FreeAddress(t), t.TempDir()
	start := func() (stop func()) {
		s, err := server.NewServer(&server.Options{Host: "127.0.0.1", Port: address.Port, JetStream: true, StoreDir: dir, NoSigs: true, NoLog: true})
		must.Succeed(t, err)
		s.Start()
		stop = func() { s.Shutdown(); s.WaitForShutdown() }
		t.Cleanup(stop)
		if !s.ReadyForConnections(time.Minute) {
			t.Fatal("NATS did not start")
		}
		return stop
	}
	stop := start()
	h := harness.Start(t, fmt.Sprintf(`nats { url = "nats://%s" }`, address)+harness.Fixture("one")+harness.Everyone)
	c := h.Client()
	c.Expect("", harness.HTTP, "echo", "{}")
	h.Settle()

	stop()
	h.Await(func(s status.Host) bool { return s.Events.Problem != "" })
	for i := range 40 {
		if i == 20 { // A host can start without it, too.
			h.Stop()
			h.Start()
		}
		c.Expect("", harness.Transports[i%4], "echo", "{}")
	}
	if logged := harness.List[struct{}](c, "/v1/calls"); len(logged) != 1 {
		t.Errorf("%d calls reached the log, but only one went through NATS", len(logged))
	}
	start()
	if b := c.Books(); len(b.Executions) != 41 {
		t.Errorf("the ledger has %d executions", len(b.Executions))
	}
}

func TestAnOutsideReaderSeesEventsAndCanChangeNone(t *testing.T) {
	t.Parallel()
	address := harness.FreeAddress(t).String()
	h := harness.Start(t, fmt.Sprintf("nats {\n listen = %q\n token = \"a-token-for-readers\"\n}\n", address)+harness.Fixture("one")+harness.Everyone)
	c := h.Client()
	const private = `"text":"private words"`
	want := map[string]string{} // subject and request id, to error code
	expect := func(a harness.Answer, types ...string) {
		for _, name := range types {
			want["caphost."+name+".default "+a.RequestID] = string(a.Code)
		}
		if len(types) > 1 {
			want["caphost.admission.admitted.default "+a.RequestID] = ""
		}
	}
	expect(c.Expect("", harness.HTTP, "echo", `{"invocation_id":"a",`+private+`}`), "admission.admitted", "execution.succeeded")
	expect(c.Expect(call.DuplicateInvocation, harness.MCP202607, "echo", `{"invocation_id":"a",`+private+`}`), "admission.refused")
	expect(c.Expect(call.InvalidArgument, harness.HTTP, "echo", `{"private words":1}`), "admission.refused")
	expect(c.Expect(call.NotFound, harness.HTTP, url.PathEscape("a.>\r\n\x1b"+strings.Repeat("z", 999)), "{}"), "admission.refused")
	expect(c.Expect(call.ProviderFailed, harness.HTTP, "echo", `{"do":"fail",`+private+`}`), "admission.admitted", "execution.failed")
	expect(c.Expect(call.OutcomeUnknown, harness.HTTP, "echo", `{"do":"exit",`+private+`}`), "admission.admitted", "execution.unknown")
	h.Settle()

	for _, token := range words("", "another-token") {
		if conn, err := nats.Connect(address, nats.Token(token)); err == nil {
			conn.Close()
			t.Errorf("the token %q was let in", token)
		}
	}
	conn, err := nats.Connect(address, nats.Token("a-token-for-readers"), nats.ErrorHandler(func(*nats.Conn, *nats.Subscription, error) {}))
	must.Succeed(t, err)
	defer conn.Close()
	js, err := jetstream.New(conn)
	must.Succeed(t, err)
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	stream, err := js.Stream(ctx, "CAPHOST")
	must.Succeed(t, err)
	before := stream.CachedInfo().State

	// A reply subject or a delivery subject is a way to publish, too.
	for i, subject := range words("caphost.execution.succeeded.default", "$JS.API.STREAM.PURGE.CAPHOST", "$JS.API.STREAM.DELETE.CAPHOST") {
		must.Succeed(t, conn.Publish(subject, nil))
		must.Succeed(t, conn.PublishRequest("$JS.API.INFO", subject, nil))
		must.Succeed(t, conn.PublishRequest("$JS.API.STREAM.MSG.GET.CAPHOST", subject, []byte(`{"seq":1}`)))
		name := fmt.Sprint("pull", i)
		_, err := stream.CreateConsumer(ctx, jetstream.ConsumerConfig{Name: name})
		must.Succeed(t, err)
		must.Succeed(t, conn.PublishRequest("$JS.API.CONSUMER.MSG.NEXT.CAPHOST."+name, subject, nil))
		_, _ = stream.CreatePushConsumer(ctx, jetstream.ConsumerConfig{Name: fmt.Sprint("push", i), DeliverSubject: subject, HeadersOnly: true})
	}

	reader, err := stream.CreateConsumer(ctx, jetstream.ConsumerConfig{Durable: "reader", FilterSubjects: words("caphost.admission.>", "caphost.execution.>")})
	must.Succeed(t, err)
	batch, err := reader.Fetch(len(want))
	must.Succeed(t, err)
	got := map[string]string{}
	for message := range batch.Messages() {
		must.Succeed(t, message.DoubleAck(ctx))
		e := must.Decode[struct {
			SpecVersion, ID, Source, Type string
			Time                          time.Time
			Data                          struct {
				RequestID                     string `json:"request_id"`
				KeyID                         string `json:"key_id"`
				ErrorCode                     string `json:"error_code"`
				Digest                        string `json:"arguments_digest"`
				Tenant, Transport, Capability string
				Execution                     *call.Execution
			}
		}](t, message.Data())
		d := e.Data
		got[message.Subject()+" "+d.RequestID] = d.ErrorCode
		if e.SpecVersion != "1.0" || e.Source == "" || e.Time.IsZero() || e.ID == "" || e.ID != message.Headers().Get("Nats-Msg-Id") ||
			message.Subject() != e.Type+"."+d.Tenant || d.KeyID == "" || !slices.Contains(words("http", "mcp"), d.Transport) ||
			!regexp.MustCompile(`^[ -~]{1,64}$`).MatchString(d.Capability) ||
			e.Type != "caphost.admission.refused" && (d.Execution == nil || d.Digest == "") {
			t.Errorf("a malformed event: %s", message.Data())
		}
		if whole := fmt.Sprint(message.Headers()) + string(message.Data()); strings.Contains(whole, "private") || strings.Contains(whole, "zsk_") {
			t.Errorf("an event says too much: %s", whole)
		}
	}
	if !maps.Equal(got, want) {
		t.Errorf("the events are\n%v, want\n%v", got, want)
	}
	info, err := stream.Info(ctx)
	must.Succeed(t, err)
	if after := info.State; after.FirstSeq != before.FirstSeq || after.LastSeq != before.LastSeq || after.Msgs != before.Msgs {
		t.Errorf("a reader changed the stream from %+v to %+v", before, after)
	}

	live, err := conn.SubscribeSync("caphost.admission.refused.*")
	must.Succeed(t, err)
	must.Succeed(t, conn.Flush())
	c.Expect(call.NotFound, harness.HTTP, "nothing", "{}")
	_, err = live.NextMsgWithContext(ctx)
	must.Succeed(t, err)
	c.Books()
}
