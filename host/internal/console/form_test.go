package console

import (
	"encoding/json"
	"testing"

	"github.com/caphost/caphost/sdk/hosting/schema"
)

func TestFormsGiveBackWhatTheyWereFilledWith(t *testing.T) {
	input, err := schema.Parse([]byte(`{"type":"object","properties":{
		"text":{"type":"string"}, "digits":{"type":"string"}, "n":{"type":"number"}, "on":{"type":"boolean"},
		"size":{"type":"integer","enum":[1,2]}, "tags":{"type":"array","items":{"type":"string"}},
		"years":{"type":"array","items":{"type":"integer"}}, "where":{"type":"object","properties":{"x":{"type":"integer"}}}}}`))
	if err != nil {
		t.Fatal(err)
	}
	for _, example := range []string{
		`{}`, `{"text":"a <b> \"c\" 国庆","digits":"007","n":1.5,"on":false,"size":2,"tags":["1","a, b"],"years":[2025,2026],"where":{"x":1}}`,
	} {
		var values map[string]json.RawMessage
		if err := json.Unmarshal([]byte(example), &values); err != nil {
			t.Fatal(err)
		}
		if got := arguments(fields(input, func(f *field) string { return f.text(values[f.Name]) })); string(got) != example {
			t.Errorf("%s came back as %s", example, got)
		}
	}
	typed := map[string]string{"text": "  ", "n": "many", "years": " 2025\r\n\r\n2026 \r\n", "where": "{\r\n \"x\": 1 }\r\n", "on": `true,"text":"x"`, "": " {\r\n \"open\": \"\" }\r\n"}
	const want = `{"n":"many","on":"true,\"text\":\"x\"","years":[2025,2026],"where":{"x":1},"open":""}`
	if got := arguments(fields(input, func(f *field) string { return typed[f.Name] })); string(got) != want {
		t.Errorf("what was typed became %s", got)
	}
}
