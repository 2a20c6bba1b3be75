package readable

import (
	"encoding/json"
	"strings"
	"testing"
)

func outline(fields []Field) string {
	parts := make([]string, len(fields))
	for i, f := range fields {
		if parts[i] = f.Name + "=" + f.Value; f.Fields != nil {
			parts[i] += "(" + outline(f.Fields) + ")"
		}
	}
	return strings.Join(parts, " ")
}

func TestFieldsAreExactOrSayThatTheyAreNot(t *testing.T) {
	for _, c := range []struct {
		object string
		limit  Limit
		want   string
		whole  bool
	}{
		{`{}`, NoLimit, ``, true},
		{`{"a":"","b":null,"c":"null","d":{},"e":[]}`, NoLimit, `a="" b=null c="null" d={} e=[]`, true},
		{`{"n":12345678901234567890.10}`, NoLimit, `n=12345678901234567890.10`, true},
		{`{"to":{"rows":[1,{"x":"国庆"}]}}`, NoLimit, `to=(rows=([0]=1 [1]=(x="国庆")))`, true},
		{"{\"[0]\":1,\"\":2,\"a\u200b\":3}", NoLimit, `"[0]"=1 ""=2 "a\u200b"=3`, true},
		{"{\"real\":\"\u202e\",\"typed\":\"\\\\u202e\"}", NoLimit, `real="\u202e" typed="\\u202e"`, true},
		{`{"a":1,"b":[2]}`, Limit{3, 9}, `a=1 b=([0]=2)`, true},
		{`{"a":1,"b":[2]}`, Limit{2, 9}, `a=1 b=…`, false},
		{`{"a":[1,2],"b":3}`, Limit{2, 9}, `a=([0]=1)`, false},
		{`{"a":"国庆节日","b":3}`, Limit{9, 9}, `a="国庆… b=3`, false},
		{`{"a":[1,`, NoLimit, `a=([0]=1 [1]=)`, false},
		{``, NoLimit, ``, false},
	} {
		if fields, whole := Fields([]byte(c.object), c.limit); outline(fields) != c.want || whole != c.whole {
			t.Errorf("%s within %v is %s, whole: %v", c.object, c.limit, outline(fields), whole)
		}
	}
}

func TestWhatCannotBeSeenIsEscaped(t *testing.T) {
	const unseen = "\x7f\u009b\u00a0\u00ad\u034f\u061c\u200b\u200d\u2028\u202e\u2066\u2800\u3164\ufe0f\ufeff\U000e0041"
	shown := Text(`"` + unseen + `"`)
	var back string
	if err := json.Unmarshal([]byte(shown), &back); err != nil || back != unseen || strings.ContainsAny(shown, unseen) {
		t.Errorf("it is shown as %+q (error: %v)", shown, err)
	}
	if plain := "é 国庆 שלום <b> 🙂"; Text(plain) != plain {
		t.Errorf("%s is shown as %s", plain, Text(plain))
	}
}
