package cli

import (
	"strings"
	"testing"

	"github.com/caphost/caphost/host/internal/status"
	"github.com/caphost/caphost/host/internal/supervisor"
	"github.com/caphost/caphost/sdk/hosting/schema"
)

func TestRowOfAReleasedHostsProvider(t *testing.T) {
	p := status.Provider{Name: "shop", Capabilities: []string{"a", "b", "c", "d"}, State: supervisor.Running}
	if row := providerRow(p, false); !strings.HasPrefix(row, "shop\ta,b,c,d\trunning\t") {
		t.Errorf("the row is %q", row)
	}
}

func TestNoValueOfAListIsDropped(t *testing.T) {
	input := &schema.Schema{Properties: schema.Properties{{Name: "tags", Schema: &schema.Schema{Type: schema.Array, Items: &schema.Schema{Type: schema.String}}}}}
	for words, want := range map[string]string{
		`tags=a tags=b`:      `{"tags":["a","b"]}`,
		`tags=a tags=["b"]`:  `"tags" is given twice`,
		`tags=["a"] tags=b`:  `"tags" is given twice`,
		`tags:=["a"] tags=b`: `"tags" is given twice`,
	} {
		got, err := arguments(strings.Fields(words), input)
		if err != nil {
			got = []byte(err.Error())
		}
		if string(got) != want {
			t.Errorf("%s: got %s, want %s", words, got, want)
		}
	}
}

func TestCellsCannotSteerATerminal(t *testing.T) {
	if got, want := cells("a\x1b[2Jb", "two\nlines", ""), `a\u001b[2Jb`+"\ttwo lines\t-"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}
