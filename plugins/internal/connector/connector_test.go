package connector

import (
	"slices"
	"strings"
	"testing"

	"github.com/caphost/caphost/sdk"
)

func TestNamesAreShortDistinctAndStable(t *testing.T) {
	long := strings.Repeat("veryLong", 10)
	name := func(originals ...string) (names []string) {
		var tools []sdk.RawCapability
		for _, original := range originals {
			tools = append(tools, sdk.RawCapability{Name: original, Origin: original})
		}
		Choice{}.Name("shop", tools)
		for _, tool := range tools {
			names = append(names, tool.Name)
		}
		return names
	}
	if got, want := name("getOrder", "get-sum", "listHTTPRoutes", "listIDs", "GET /a/{id}"), []string{"shop_get_order", "shop_get_sum", "shop_list_http_routes", "shop_list_ids", "shop_get_a_id"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
	hard := []string{"a-b", "a_b", long + "1", long + "2", "订单", "退款"}
	got := name(hard...)
	if len(slices.Compact(slices.Sorted(slices.Values(got)))) != len(hard) || slices.ContainsFunc(got, func(n string) bool { return len(n) > 52 }) {
		t.Errorf("the names are %q", got)
	}
	slices.Reverse(hard)
	again := name(hard...)
	if slices.Reverse(again); !slices.Equal(got, again) {
		t.Errorf("in another order, %q became %q", got, again)
	}
}

func TestGlobs(t *testing.T) {
	for glob, want := range map[string]bool{
		"GET /customers*": true, "get /customers/{id}": true, "*": true, "* /cust*/*": true,
		"GET /customers": false, "POST *": false, "*{id}*{id}": false, "": false,
	} {
		if Matches([]string{glob}, "GET /customers/{id}") != want {
			t.Errorf("%q: want %v", glob, want)
		}
	}
}

func TestAValueIsNotReadAsATemplate(t *testing.T) {
	const text = "{{ b }}:{{a}}:{{b}}"
	if got := Placeholders(text); !slices.Equal(got, []string{"a", "b"}) {
		t.Errorf("the placeholders are %q", got)
	}
	if got := Fill(text, func(name string) string { return "{{a}}$1" + name }); got != "{{a}}$1b:{{a}}$1a:{{a}}$1b" {
		t.Errorf("got %q", got)
	}
}
