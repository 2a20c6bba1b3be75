package invoke

import (
	"encoding/json"
	"strings"
	"testing"
)

func TestRedactedPathsAreLeftOutHoweverTheyAreSent(t *testing.T) {
	for _, c := range []struct{ paths, sent, want string }{
		{"pin", `{"a":1,"pin":2,"z":{"pin":3}}`, `{"a":1,"z":{"pin":3}}`},
		{"card.number", `{"card":{"name":"A","number":"4"},"number":1}`, `{"card":{"name":"A"},"number":1}`},
		{"card.number", `{"Card":{"NUMBER":"4"},"card.number":"4"}`, `{"Card":{}}`},
		{"card.number", `{"card":[{"number":"4"},[{"a":1,"number":"4"}],7]}`, `{"card":[{},[{"a":1}],7]}`},
		{"card.number", `{"card":" {\"number\":\"4\"}"}`, `{"card":null}`},
		{"*.token b", `{"a":{"token":1,"x":2},"b":{},"c":"kept","d.e":{"token":1},"f.token":1,"token":3}`, `{"a":{"x":2},"c":"kept","d.e":{},"token":3}`},
		{"card.*", `{"card":{"a":1,"b":2}}`, `{"card":{}}`},
	} {
		if got := forTheLog([]byte(c.sent), strings.Fields(c.paths)); string(got) != c.want {
			t.Errorf("%s less %s is %s, want %s", c.sent, c.paths, got, c.want)
		}
	}
}

func TestLongArgumentsAreCutAfterTheyAreRedacted(t *testing.T) {
	var start string
	err := json.Unmarshal(forTheLog([]byte(`{"a":"secret","b":"`+strings.Repeat("国", maxRecorded)+`"}`), []string{"a"}), &start)
	if err != nil || !strings.HasPrefix(start, `{"b":"国`) || !strings.HasSuffix(start, "国") || len(start) > maxRecorded {
		t.Errorf("got %.40q of %d bytes, and %v", start, len(start), err)
	}
}
