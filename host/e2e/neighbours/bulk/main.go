// Command bulk is a provider whose results, and whose files, are as large as it is asked.
package main

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/caphost/caphost/sdk"
	"github.com/caphost/caphost/sdk/upstream"
)

type request struct {
	Size    int    `json:"size,omitempty" min:"0" doc:"About how many bytes the result has."`
	Text    string `json:"text,omitempty" doc:"What the result repeats, or else is ignored."`
	Numbers []int  `json:"numbers,omitempty" doc:"Ignored, once they have been checked."`
	Millis  int    `json:"millis,omitempty" min:"0" doc:"How long to wait first."`
	File    int    `json:"file,omitempty" min:"0" doc:"The size of a file to attach."`
	Hoard   bool   `json:"hoard,omitempty" doc:"Go on writing to the state folder."`
	Child   bool   `json:"child,omitempty" doc:"Get the result from a sibling."`
}

type settings struct {
	URL string `json:"url,omitempty" doc:"The upstream."`
}

type reply struct {
	Text string `json:"text" doc:"The text."`
}

func main() {
	var state, source string
	fetch := func(ctx context.Context, q request) (r reply, err error) {
		_, err = new(upstream.Client).JSON(ctx, upstream.Request{URL: fmt.Sprintf("%s/text?size=%d&millis=%d", source, q.Size, q.Millis)}, &r)
		return r, err
	}
	answer := func(ctx context.Context, q request) (reply, error) {
		if q.Child {
			q.Child = false
			return sdk.CallSibling[reply](ctx, "make", sdk.Siblings(ctx, "make")[0], q)
		}
		if time.Sleep(time.Duration(q.Millis) * time.Millisecond); q.Hoard {
			go hoard(state)
		}
		if q.File > 0 {
			sdk.Attach(ctx, sdk.File("file.bin", "application/octet-stream", make([]byte, q.File)))
		}
		if q.Text == "" {
			q.Text = "x"
		}
		return reply{strings.Repeat(q.Text, q.Size/len(q.Text))}, nil
	}
	sdk.Serve(sdk.New("bulk",
		sdk.Capability("make", "Makes a text.", answer),
		sdk.Capability("fetch", "Gets a text from the upstream.", fetch),
		sdk.Settings(func(_ context.Context, setup sdk.Setup, s settings) (sdk.Limits, error) {
			state, source = setup.StateDir, s.URL
			return sdk.Limits{}, nil
		}),
	))
}

func hoard(dir string) {
	block := make([]byte, 1<<20)
	for os.WriteFile(filepath.Join(dir, fmt.Sprint("hoard-", time.Now().UnixNano())), block, 0o600) == nil {
		time.Sleep(2 * time.Millisecond)
	}
}
