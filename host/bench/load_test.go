package bench

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"
)

// freshID, in a body, is replaced by a new random id for each call. Random ids
// are what clients send, and the hardest on an index.
const freshID = "################################"

// job is one request to send over and over, and what its reply must hold.
type job struct {
	url  string
	keys []string // of one length, and used in turn
	body string
	// headers are further lines of the request. Connections take them in turn.
	headers []string
	want    []string
	// exactly, if set, is the whole reply.
	exactly []byte
	// refusable lets a reply be "overloaded".
	refusable bool
}

func toolCall(name, arguments string) string {
	return fmt.Sprintf(`{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":%q,"arguments":%s}}`, name, arguments)
}

// caller is one connection. It shares two cores with what it measures, so it
// writes bytes that it prepared once.
type caller struct {
	job     *job
	conn    net.Conn
	replies *bufio.Reader
	request []byte
	key     []byte // These are parts of request.
	ids     [][]byte
	turn    int
	reply   bytes.Buffer
	want    [][]byte
}

func (j *job) dial(n int) (*caller, error) {
	address, path, _ := strings.Cut(strings.TrimPrefix(j.url, "http://"), "/")
	conn, err := net.Dial("tcp", address)
	if err != nil {
		return nil, err
	}
	c := &caller{job: j, conn: conn, turn: n * 16, replies: bufio.NewReaderSize(conn, 8<<10)}
	var header string
	if j.headers != nil {
		header = j.headers[n%len(j.headers)] + "\r\n"
	}
	c.request = fmt.Appendf(nil, "POST /%s HTTP/1.1\r\nHost: %s\r\nAuthorization: Bearer %s\r\nContent-Type: application/json\r\n"+
		"Accept: application/json, text/event-stream\r\nMCP-Protocol-Version: 2025-06-18\r\n%sContent-Length: %d\r\n\r\n%s",
		path, address, j.keys[0], header, len(j.body), j.body)
	c.key = c.request[bytes.Index(c.request, []byte(j.keys[0])):]
	for _, at := range regexp.MustCompile(freshID).FindAllIndex(c.request, -1) {
		c.ids = append(c.ids, c.request[at[0]:at[0]])
	}
	for _, text := range j.want {
		c.want = append(c.want, []byte(text))
	}
	return c, nil
}

var errOverloaded = errors.New("overloaded")

// call sends the request and checks the reply.
func (c *caller) call() error {
	c.turn++
	copy(c.key, c.job.keys[c.turn%len(c.job.keys)])
	for _, id := range c.ids {
		_ = fmt.Appendf(id, "%016x%016x", rand.Uint64(), rand.Uint64())
	}
	if _, err := c.conn.Write(c.request); err != nil {
		return err
	}
	response, err := http.ReadResponse(c.replies, nil)
	if err != nil {
		return err
	}
	c.reply.Reset()
	if _, err := io.Copy(&c.reply, response.Body); err != nil {
		return err
	}
	_ = response.Body.Close()
	reply := c.reply.Bytes()
	missing := func(want []byte) bool { return !bytes.Contains(reply, want) }
	switch {
	case response.StatusCode == http.StatusOK && !slices.ContainsFunc(c.want, missing) && (c.job.exactly == nil || bytes.Equal(reply, c.job.exactly)):
		return nil
	case c.job.refusable && !missing([]byte("overloaded")):
		return errOverloaded
	}
	return fmt.Errorf("a wrong reply: %s %.500s", response.Status, reply)
}

// tally is how long each call took.
type tally struct {
	mu                sync.Mutex
	answered, refused []time.Duration
	err               error
}

func (t *tally) add(took time.Duration, err error) (goOn bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	switch {
	case err == nil:
		t.answered = append(t.answered, took)
	case errors.Is(err, errOverloaded):
		t.refused = append(t.refused, took)
	case t.err == nil:
		t.err = err
	}
	return t.err == nil
}

// saturate keeps so many connections busy for a time.
func (j *job) saturate(connections int, length time.Duration) *tally {
	t, end := new(tally), time.Now().Add(length)
	var all sync.WaitGroup
	for n := range connections {
		all.Go(func() {
			c, err := j.dial(n)
			if err != nil {
				t.add(0, err)
				return
			}
			defer func() { _ = c.conn.Close() }()
			for began := time.Now(); began.Before(end); {
				err, now := c.call(), time.Now()
				if !t.add(now.Sub(began), err) {
					return
				}
				began = now
			}
		})
	}
	all.Wait()
	return t
}

// offer starts calls at a fixed rate, however slowly they are answered, and
// times each from when it was due. It opens connections as it needs them, up to
// a limit beyond which calls wait their turn.
func (j *job) offer(perSecond float64, length time.Duration, maxConnections int) *tally {
	t, began := new(tally), time.Now()
	due := make(chan time.Time)
	var all sync.WaitGroup
	work := func(n int, at time.Time) {
		c, err := j.dial(n)
		if err == nil {
			defer func() { _ = c.conn.Close() }()
		}
		for ok := true; ok; at, ok = <-due {
			result := err
			if err == nil {
				result = c.call()
			}
			t.add(time.Since(at), result)
		}
	}
	connections := 0
	for i := 0; time.Since(began) < length; i++ {
		at := began.Add(time.Duration(float64(i) / perSecond * float64(time.Second)))
		time.Sleep(time.Until(at))
		select {
		case due <- at:
		default:
			if n := connections; n < maxConnections {
				connections++
				all.Go(func() { work(n, at) })
			} else {
				due <- at
			}
		}
	}
	close(due)
	all.Wait()
	return t
}

// quantile returns milliseconds.
func quantile(times []time.Duration, q float64) float64 {
	if len(times) == 0 {
		return 0
	}
	slices.Sort(times)
	return times[int(q*float64(len(times)-1))].Seconds() * 1000
}
