package openapi

import (
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"mime"
	"mime/multipart"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/caphost/caphost/host/internal/call"
	"github.com/caphost/caphost/host/internal/harness"
	"github.com/caphost/caphost/host/internal/harness/must"
)

func TestArgumentsBecomeARequest(t *testing.T) {
	t.Parallel()
	c, api := startShop(t, "")
	const key = "api_key=query-key-1"
	for _, tc := range []struct{ name, tool, arguments, want, mediaType string }{
		{"a path's own parameter", "get_order", `{"id":"a b/c?d#e%"}`, "GET /api/orders/a%20b%2Fc%3Fd%23e%25?" + key, ""},
		{"undeclared, and two in a segment", "get_invoice", `{"id":"7","format":"pdf"}`, "GET /api/orders/7/invoice.pdf?" + key, ""},
		{"names that are taken or unfit", "list_orders", `{"provider_":"p","select_query":"s","page_size":5,"status":["a","b&c"]}`,
			"GET /api/orders?status=a&status=b%26c&provider=p&select=s&page%5Bsize%5D=5&" + key, ""},
		{"names that collide, and null", "update_order", `{"id_path":"1","id_query":2,"body_query":"b","body":{"note":null,"state":null,"item":""}}`,
			`PATCH /api/orders/1?id=2&body=b&` + key + ` {"item":"","note":null,"state":null}`, "application/merge-patch+json"},
		{"the host's names, every digit, a cycle and lost references", "create_order", `{"body":{"item":"x","count":9007199254740993,"provider":"p","invocation_id":"i","parts":[{"item":"y"}],"gone":1,"far":[]}}`,
			`POST /api/orders?` + key + ` {"count":9007199254740993,"far":[],"gone":1,"invocation_id":"i","item":"x","parts":[{"item":"y"}],"provider":"p"}`, "application/json"},
		{"a body that is a union of no objects", "search_orders", `{"body":[1,2]}`, "POST /api/orders/search?" + key + " [1,2]", "application/json"},
		{"children of a parent that is one of them", "add_pet", `{"body":{"kind":"Cat","lives":9}}`, "POST /api/pets?" + key + ` {"kind":"Cat","lives":9}`, "application/json"},
		{"children of a parent with the discriminator", "set_animal", `{"body":{"kind":"Hen","eggs":2}}`, "PUT /api/pets?" + key + ` {"eggs":2,"kind":"Hen"}`, "application/json"},
		{"a form", "refund", `{"body":{"amount":5,"tags":["a b","c"],"card":{"ids":[1],"at":{"zip":"&"}},"extra":{"k":1}}}`,
			"POST /api/refunds?" + key + " amount=5&card%5Bat%5D%5Bzip%5D=%26&card%5Bids%5D%5B0%5D=1&extra=%7B%22k%22%3A1%7D&tags=a%20b&tags=c", "application/x-www-form-urlencoded"},
		{"text", "import_refunds", `{"body":"a,b\n1,2"}`, "PUT /api/refunds?" + key + " a,b\n1,2", "text/csv"},
		{"a file", "set_photo", `{"id":"1","body":{"name":"a.png","base64":"UE5H"}}`, "PUT /api/orders/1/photos?" + key + " PNG", "image/png"},
		{"no body", "delete_order", `{"id":"1"}`, "DELETE /api/orders/1?" + key, ""},
	} {
		t.Run(tc.name, func(t *testing.T) {
			expect(c, "", "shop_"+tc.tool, tc.arguments)
			got := api.one(t)
			equal(t, got.String(), tc.want)
			equal(t, got.Header.Get("Content-Type"), tc.mediaType)
		})
	}

	t.Run("multipart", func(t *testing.T) {
		expect(c, "", "shop_add_photos", `{"id":"1","body":{"caption":"Hi","place":{"x":1},"photos":[{"name":"照片.png","base64":"UE5H"},{"text":"two","media_type":"text/plain"}]}}`)
		var got []string
		for _, p := range partsOf(t, api.one(t)) {
			got = append(got, fmt.Sprint(p.FormName(), "|", p.FileName(), "|", p.Header.Get("Content-Type"), "|", p.content))
		}
		equal(t, strings.Join(got, " "), `caption|||Hi photos|照片.png|image/png|PNG photos|file|text/plain|two place||application/json|{"x":1}`)
	})

	for _, tc := range [][3]string{
		{"get_order", `{"id":".."}`, `id is part of the path`},
		{"get_order", `{"id":"a/../../admin"}`, `id is part of the path`},
		{"get_order", `{"id":""}`, `cannot be empty`},
		{"get_order", `{"id":"1","X-Note":"a\r\nX-Admin: 1"}`, `X-Note is sent as a header`},
		{"get_order", `{"id":"1","X-Admin":"1"}`, `X-Admin is not a known field`},
		{"list_orders", `{"api_key":"mine"}`, `api_key is not a known field`},
		{"list_orders", `{"filter":{"api_key":"mine"}}`, `this provider sets itself`},
		{"list_orders", `{"page_size":0}`, `page_size must be above 0`},
		{"update_order", `{"id_path":"1","body":{"item":null}}`, `body.item must be a string`},
		{"create_order", `{"body":{"item":"x","parts":[{"item":"y","parts":[{}]}]}}`, `body.parts[0].parts[0].item is required`},
		{"add_pet", `{"body":{"lives":9}}`, `body.kind is required`},
		{"set_photo", `{"id":"1","body":{"name":"a.png"}}`, `must have either text or base64`},
		{"set_photo", `{"id":"1","body":{"base64":"data:image/png;base64,UE5H"}}`, `must be base64 alone`},
		{"set_photo", `{"id":"1","body":{"text":"x","media_type":"a/b\r\nX: y"}}`, `body.media_type must be`},
	} {
		if said := strings.ReplaceAll(expect(c, call.InvalidArgument, "shop_"+tc[0], tc[1]).Message, `"`, ""); strings.Count(said, tc[2]) != 1 {
			t.Errorf("%q gave %s", tc, said)
		}
	}
	equal(t, len(api.take()), 0)
	c.Books()
}

type part struct {
	*multipart.Part
	content string
}

func partsOf(t interface{ Fatal(...any) }, r received) (parts []part) {
	_, parameters, _ := mime.ParseMediaType(r.Header.Get("Content-Type"))
	for reader := multipart.NewReader(strings.NewReader(r.body), parameters["boundary"]); ; {
		next, err := reader.NextPart()
		if err == io.EOF {
			return parts
		} else if err != nil {
			t.Fatal(err, r)
		}
		parts = append(parts, part{next, string(must.Get(io.ReadAll(next)))})
	}
}

// The values are those of the table of styles in OpenAPI 3.1.1, with an object's members in order.
func TestStyles(t *testing.T) {
	t.Parallel()
	table := [][5]string{ // place, style, then a string, an array and an object
		{"path", "style: simple", "/blue", "/blue,black", "/G,200,R,100"},
		{"path", "explode: true", "/blue", "/blue,black", "/G=200,R=100"},
		{"path", "style: label", "/.blue", "/.blue,black", "/.G,200,R,100"},
		{"path", "style: label, explode: true", "/.blue", "/.blue.black", "/.G=200.R=100"},
		{"path", "style: matrix", "/;c=blue", "/;c=blue,black", "/;c=G,200,R,100"},
		{"path", "style: matrix, explode: true", "/;c=blue", "/;c=blue;c=black", "/;G=200;R=100"},
		{"query", "style: form", "?c=blue", "?c=blue&c=black", "?G=200&R=100"},
		{"query", "explode: false", "?c=blue", "?c=blue,black", "?c=G,200,R,100"},
		{"query", "style: spaceDelimited", "?c=blue", "?c=blue%20black", "?c=G%20200%20R%20100"},
		{"query", "style: pipeDelimited", "?c=blue", "?c=blue%7Cblack", "?c=G%7C200%7CR%7C100"},
		{"query", "style: deepObject", "?c=blue", "?c%5B0%5D=blue&c%5B1%5D=black", "?c%5BG%5D=200&c%5BR%5D=100"},
		{"query", "content: {application/json: {schema: {}}}", "?c=%22blue%22", "?c=%5B%22blue%22%2C%22black%22%5D", "?c=%7B%22G%22%3A200%2C%22R%22%3A100%7D"},
		{"header", "style: simple", "blue", "blue,black", "G,200,R,100"},
		{"header", "explode: true", "blue", "blue,black", "G=200,R=100"},
		{"cookie", "explode: false", "c=blue", "c=blue,black", "c=G,200,R,100"},
	}
	document := "openapi: 3.1.0\npaths:\n"
	for i, row := range table {
		document += fmt.Sprintf("  '/%d%s': {get: {operationId: n%d, parameters: [{name: c, in: %s, schema: {}, %s}]}}\n", i, map[string]string{"path": "/{c}"}[row[0]], i, row[0], row[1])
	}
	api := newStandIn(t)
	h := harness.New(t, block("s", "styles.yaml", api.URL, "")+block("old", "swagger.yaml", api.URL, "")+harness.Trusted)
	h.Write("styles.yaml", document)
	h.Write("swagger.yaml", `swagger: "2.0"
paths:
  /{p}:
    post:
      operationId: all
      consumes: [application/json, application/x-www-form-urlencoded]
      parameters:
        - {name: p, in: path, type: array, collectionFormat: pipes}
        - {name: csv, in: query, type: array}
        - {name: multi, in: query, type: array, collectionFormat: multi}
        - {name: f, in: formData, type: array, collectionFormat: ssv}
        - {name: n, in: formData, type: string, x-nullable: true}
`)
	h.Start()
	for i, row := range table {
		for j, value := range []string{`"blue"`, `["blue","black"]`, `{"R":100,"G":200}`} {
			expect(h.Client(), "", fmt.Sprint("s_n", i), `{"c":`+value+`}`)
			r := api.one(t)
			equal(t, strings.TrimPrefix(r.RequestURI, fmt.Sprint("/", i))+r.Header.Get("C")+r.Header.Get("Cookie"), row[2+j])
		}
	}
	expect(h.Client(), "", "old_all", `{"p":[1,2],"csv":[1,2],"multi":[1,2],"body":{"f":[1,2],"n":null}}`)
	equal(t, api.one(t).String(), "POST /1%7C2?csv=1,2&multi=1&multi=2 f=1%202&n=")
}

func TestNoArgumentChangesHostPathShapeOrHeaders(t *testing.T) {
	t.Parallel()
	c, api := startShop(t, `headers = { Authorization = "Bearer fixed-token" }`, `capability "*" { repeat_window = "0s" }`)
	pieces := rapid.SampledFrom([]string{
		"a", "é", ".", "..", "/", `\`, "?", "#", "&", "=", ";", "%2e", "%2F", "%", "@", ":", " ", "\r\n", "\n", "\x00", `"`, "{b}", "{{token}}",
		"//other.invalid", "api_key", "X-Admin: 1", "Authorization", `"; filename="x`,
	})
	text := rapid.Map(rapid.SliceOfN(pieces, 1, 4), func(s []string) string { return strings.Join(s, "") })
	value := rapid.OneOf(text.AsAny(), rapid.SliceOfN(text, 1, 2).AsAny(), rapid.MapOfN(text, text, 1, 2).AsAny())
	shape, sent := regexp.MustCompile(`^/api/anything/[^/]+/x/\.[^/]*$`), 0
	rapid.Check(t, func(t *rapid.T) {
		for range 5 {
			args := map[string]any{"a": value.Draw(t, "a"), "b": value.Draw(t, "b")}
			switch name := rapid.SampledFrom([]string{"q", "deep", "X-Free", "crumb", "body", "Host", "Authorization", "X-HTTP-Method-Override"}).Draw(t, "name"); name {
			case "body":
				args[name] = map[string]any{text.Draw(t, "field"): value.Draw(t, "value"), "file": map[string]string{"name": text.Draw(t, "file"), "text": "x"}}
			default:
				args[name] = value.Draw(t, "value")
			}
			answer, err := c.Try(harness.HTTP, "shop_everywhere", fresh(string(must.Get(json.Marshal(args)))))
			seen := api.take()
			if answer.Code == call.InvalidArgument && len(seen) == 0 {
				continue
			}
			if err != nil || answer.Code != "" || len(seen) != 1 {
				t.Fatalf("%v, %v, after the requests %v", answer, err, seen)
			}
			sent++
			r := seen[0]
			path, _, _ := strings.Cut(r.RequestURI, "?")
			steps := strings.FieldsFunc(must.Get(url.PathUnescape(path)), func(r rune) bool { return r == '/' || r == '\\' })
			if "http://"+r.Host != api.URL || r.Method != http.MethodPost || !shape.MatchString(path) || slices.Contains(steps, "..") || slices.Contains(steps, ".") {
				t.Fatalf("it went to %s %s", r.Host, r)
			}
			if keys := must.Get(url.ParseQuery(r.URL.RawQuery))["api_key"]; !slices.Equal(keys, []string{"query-key-1"}) {
				t.Fatalf("the key became %q", keys)
			}
			known := []string{"Accept", "Accept-Encoding", "Authorization", "Connection", "Content-Length", "Content-Type", "Cookie", "User-Agent", "X-Free"}
			for name, values := range r.Header {
				if !slices.Contains(known, name) || len(values) != 1 {
					t.Fatalf("it has the header %s: %q", name, values)
				}
			}
			if r.Header.Get("Authorization") != "Bearer fixed-token" || strings.Contains(r.Header.Get("Cookie"), ";") {
				t.Fatalf("the headers became %v", r.Header)
			}
			if args["body"] != nil {
				for _, p := range partsOf(t, r) {
					if names := slices.Sorted(maps.Keys(p.Header)); len(names) > 2 || p.FormName() == "" || (p.FileName() != "") != (p.FormName() == "file") {
						t.Fatalf("a part has the headers %q", p.Header)
					}
				}
			}
		}
	})
	if sent < 100 {
		t.Errorf("only %d requests were sent", sent)
	}
}

func TestAnActionIsSentOnce(t *testing.T) {
	t.Parallel()
	c, api := startShop(t, `idempotency_header = "Idempotency-Key"`, `capability "shop_search_orders" { effect = "query" }`)
	c.Expect("", harness.HTTP, "shop_search_orders", `{"body":"x"}`)
	api.one(t)

	keys := map[string]bool{}
	for tool, arguments := range map[string]string{"shop_create_order": `{"body":{"item":"%d"}}`, "shop_delete_order": `{"id":"%d"}`} {
		api.answer(send(http.StatusOK, `{"id":1,"item":"x"}`))
		expect(c, "", tool, fmt.Sprintf(arguments, 1)) // Its connection is kept.
		keys[api.one(t).Header.Get("Idempotency-Key")] = true
		expect(c, call.PossibleDuplicate, tool, `{"select":["id"],`+fmt.Sprintf(arguments, 1)[1:])

		api.answer(func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) })
		contains(t, expect(c, call.OutcomeUnknown, tool, fmt.Sprintf(arguments, 2)).Message, "sent no usable reply")
		expect(c, call.PossibleDuplicate, tool, fmt.Sprintf(arguments, 2))
		keys[api.one(t).Header.Get("Idempotency-Key")] = true

		api.answer(send(http.StatusTemporaryRedirect, "", "Location", "/api/again"))
		expect(c, call.OutcomeUnknown, tool, fmt.Sprintf(arguments, 3))
		keys[api.one(t).Header.Get("Idempotency-Key")] = true
	}
	for key := range keys {
		if !regexp.MustCompile(`^[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$`).MatchString(key) || len(keys) != 6 {
			t.Fatalf("the keys were %v", keys)
		}
	}
	c.Books()
}
