package tree_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/caphost/caphost/sdk/openapi/tree"
)

func TestYAMLScalarsBecomeJSON(t *testing.T) {
	for _, c := range []struct {
		yaml string
		kind tree.Kind
		text string
	}{
		{"2.0", tree.Number, "2.0"},
		{"9007199254740993", tree.Number, "9007199254740993"},
		{"0x1F", tree.Number, "31"},
		{".5", tree.Number, "0.5"},
		{"010", tree.String, "010"},
		{".inf", tree.String, ".inf"},
		{"2024-01-02", tree.String, "2024-01-02"},
		{"TRUE", tree.Bool, "true"},
		{"no", tree.String, "no"},
		{"~", tree.Null, ""},
	} {
		root, _, err := tree.Parse("a.yaml", "200: "+c.yaml)
		if got := root.Get("200"); err != nil || got.Kind() != c.kind || got.Text() != c.text {
			t.Errorf("%s: got kind %d, %q, %v", c.yaml, got.Kind(), got.Text(), err)
		}
	}
}

func TestMergeKeysYieldToOwnKeys(t *testing.T) {
	root, repeats, err := tree.Parse("a.yaml", "base: &b {x: 1, y: 2}\nown:\n  y: 3\n  <<: *b\n")
	if own := root.Get("own"); err != nil || repeats != nil || own.Get("x").Text() != "1" || own.Get("y").Text() != "3" || own.Len() != 2 {
		t.Errorf("got %+v, %v, %v", own, repeats, err)
	}
}

func TestRepeatedKeysAreReportedWithTheirLine(t *testing.T) {
	for _, file := range []string{"a.yaml", "a.JSON"} {
		root, repeats, err := tree.Parse(file, "{\n\"a\": 1,\n\"a\": 2}")
		if err != nil || root.Get("a").Text() != "2" || len(repeats) != 1 || repeats[0].Line != 3 {
			t.Errorf("%s: got %v, %v", file, repeats, err)
		}
	}
}

func TestRefusals(t *testing.T) {
	doubling, deepening := "a0: &a0 [x]\n", "a0: &a0 [x]\n"
	for i := 1; i < 300; i++ {
		doubling += fmt.Sprintf("a%d: &a%[1]d [*a%d, *a%[2]d]\n", i, i-1)
		deepening += fmt.Sprintf("a%d: &a%[1]d [*a%d]\n", i, i-1)
	}
	deep := strings.Repeat("[", 300) + strings.Repeat("]", 300)
	for _, c := range [][3]string{
		{"a.yaml", doubling, "20 times"},
		{"a.yaml", deepening, "deeper"},
		{"a.yaml", "a: &a [*a]", "its own anchor"},
		{"a.yaml", deep, "deeper"},
		{"a.json", deep, "deeper"},
		{"a.json", "{\n\"a\": 1,\n}", "line 2: not valid JSON"},
		{"a.json", `{"a":`, "not valid JSON"},
		{"a.json", "{}\n{}", "more follows"},
		{"a.yaml", "a:\n\tb: c", "line 2: a tab indents"},
		{"a.yaml", "a: b: c", "needs quotes"},
		{"a.yaml", "a: [", "not valid YAML"},
	} {
		if _, _, err := tree.Parse(c[0], c[1]); err == nil || !strings.Contains(err.Error(), c[2]) {
			t.Errorf("%.30q: got %v, want %q", c[1], err, c[2])
		}
	}
}
