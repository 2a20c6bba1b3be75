package admission

import (
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

// play makes a call for each letter: x fails, o succeeds, and a space is ten quiet minutes.
func play(t *testing.T, g *Gate, capability, calls string) {
	for _, letter := range calls {
		if letter == ' ' {
			time.Sleep(10 * time.Minute)
			continue
		}
		pass, refusal := g.Admit(t.Context(), "acme", Route{Capability: capability}, 0)
		if refusal != nil {
			time.Sleep(longestOpen)
			pass, _ = g.Admit(t.Context(), "acme", Route{Capability: capability}, 0)
		}
		if letter == 'o' {
			pass.Done(Healthy, 0)
		} else {
			pass.Failed("req_1", "it broke")
			pass.Done(Faulty, 0)
		}
	}
}

func describe(i Incident) string {
	switch {
	case i.Ongoing():
		return fmt.Sprint("failing ", i.Failed, "/", i.Calls)
	case i.Failed > 0:
		return fmt.Sprint("recovered ", i.Failed, "/", i.Calls)
	}
	return "well"
}

func TestAnIncidentLastsUntilCallsSucceed(t *testing.T) {
	n := strings.Repeat
	for calls, want := range map[string]string{
		"xxxx":                            "well",
		"xxxxx   ":                        "failing 5/5",
		"xxxxx o":                         "recovered 5/5",
		"xxxxxo x":                        "recovered 5/5",
		"xxxxxoxxxxxo":                    "failing 10/12",
		n("xxxo", 35):                     "failing 105/140",
		n("xxxo", 35) + " ":               "recovered 105/139",
		n("xxxo", 35) + "x ":              "failing 106/141",
		n("xxxo", 35) + n("o", 18):        "failing 105/158",
		n("xxxo", 35) + n("o", 19) + "x":  "recovered 105/139",
		n("xo ", 5)[:13]:                  "failing 5/9",
		n("x"+n("o", 15), 50):             "well",
		n("x"+n("o", 15), 50) + n("x", 5): "failing 55/805",
	} {
		synctest.Test(t, func(t *testing.T) {
			g := NewGate("p", func() {})
			play(t, g, "one", calls)
			if got := describe(g.Incident([]string{"one"})); got != want {
				t.Errorf("after %q it is %s, and not %s", calls, got, want)
			}
		})
	}
}

func TestIncidentsAcrossCapabilities(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g, names := NewGate("p", func() {}), strings.Fields("a b c d e")
		expect := func(want string, names ...string) {
			t.Helper()
			if got := describe(g.Incident(names)); got != want {
				t.Errorf("%v is %s, and not %s", names, got, want)
			}
		}
		for _, name := range names {
			play(t, g, name, "x")
		}
		expect("failing 5/5", names...)
		play(t, g, "a", "xxxx")
		play(t, g, "b", strings.Repeat("o", 30))
		expect("failing 5/5", names...)
		expect("well", "b")
	})
}
