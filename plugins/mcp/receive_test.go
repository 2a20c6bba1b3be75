package mcp

import (
	"bufio"
	"errors"
	"io"
	"math/rand/v2"
	"net/http"
	"strings"
	"testing"
	"testing/iotest"
	"time"

	"golang.org/x/time/rate"
)

func TestOnlyJSONRPCIsAMessage(t *testing.T) {
	const answer = `{"jsonrpc":"2.0","id":1,"result":null}`
	for line, want := range map[string]int{
		answer: 1, "\uFEFF" + answer + "\r": 1, `[` + answer + `,{"jsonrpc":"2.0","method":"ping"}]`: 2,
		"": 0, "null": 0, "[]": 0, "[null]": 0, "[INFO] ready": 0, `{"method":"GET","id":1}`: 0, `{"jsonrpc":"2.0","id":1}`: 0, answer + "x": 0,
	} {
		if got := parse([]byte(line)); len(got) != want {
			t.Errorf("%q has %d messages, want %d", line, len(got), want)
		}
	}
}

type zeros struct{ read int }

func (z *zeros) Read(p []byte) (int, error) {
	z.read += len(p)
	clear(p)
	return len(p), nil
}

func TestAnEndlessLineIsRefusedAtTheLimit(t *testing.T) {
	var source zeros
	if _, err := readLine(bufio.NewReader(&source), 1<<20); !errors.Is(err, errTooLarge) || source.read > 1<<20+8<<10 {
		t.Errorf("got %v after %d bytes", err, source.read)
	}
}

// However a stream is laid out, the exchange has its own answer's bytes, and the client only a stand-in.
func TestAnAnswerIsFoundInAnyStream(t *testing.T) {
	random := rand.New(rand.NewPCG(14, 2))
	pick := func(choices ...string) string { return choices[random.IntN(len(choices))] }
	const result = `{"n":9007199254740993}`
	for range 500 {
		var stream string
		for range random.IntN(5) {
			stream += pick(": alive\n\n", "data:\n\n", "data: hello\n\n", "\n", `data: {"jsonrpc":"2.0","method":"notifications/message"}`+"\n\n", `data: {"jsonrpc":"2.0","id":8,"result":{}}`+"\n\n")
		}
		stream += pick("", "event: message\n") + pick("data:", "data: ") + `{"jsonrpc":"2.0",` + pick("", "\ndata: ") + `"id":` + pick("7", `"7"`) + `,"result":` + result + "}" + pick("\n\n", "\n", "")
		stream = strings.ReplaceAll(stream, "\n", pick("\n", "\r\n"))

		x, passed := new(exchange), new(strings.Builder)
		web{&session{requests: rate.NewLimiter(0, 0)}}.relay(passed, iotest.HalfReader(strings.NewReader(stream)), []byte("7"), x)
		if answer := x.answer.Load(); answer == nil || string(answer.Result) != result || passed.String() != `data: {"jsonrpc":"2.0","id":7,"result":{}}`+"\n\n" {
			t.Fatalf("%q gave %+v, and the client %q", stream, answer, passed)
		}
	}
}

func TestAFloodOfRequestsDoesNotReachTheClient(t *testing.T) {
	s := &session{requests: rate.NewLimiter(0, 3)}
	web{s}.relay(io.Discard, strings.NewReader(strings.Repeat(`data: {"jsonrpc":"2.0","id":1,"method":"ping"}`+"\n\n", 10)), nil, nil)
	if dropped := s.others.Load(); dropped != 7 {
		t.Errorf("%d of 10 were dropped, want 7", dropped)
	}
}

func TestRetryAfter(t *testing.T) {
	for header, want := range map[string]time.Duration{
		"30": 30 * time.Second, "0": time.Second, "": defaultWait, "-1": defaultWait, "4000000000": maxWait, time.Unix(0, 0).UTC().Format(http.TimeFormat): time.Second,
	} {
		if got := (&statusError{retryAfter: header}).wait(); got != want {
			t.Errorf("%q: got %s, want %s", header, got, want)
		}
	}
}
