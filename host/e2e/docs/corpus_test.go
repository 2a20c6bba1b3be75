package docs_test

import (
	"encoding/json"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"go.yaml.in/yaml/v3"

	"github.com/caphost/caphost/docs"
	"github.com/caphost/caphost/host/internal/harness/must"
	"github.com/caphost/caphost/sdk/hosting/testenv"
)

const maxView = 64 << 10

// corpusFolder lays the real API descriptions out as platforms, beside a fixed
// few pages of the manual: a new page on the same subject is no failure of search.
func corpusFolder(t testing.TB) string {
	pages := folder{}
	for _, name := range []string{
		"en-US/docs-endpoint.md", "en-US/getting-started.md", "en-US/mcp-clients.md", "zh-CN/getting-started.md", "zh-CN/mcp-clients.md",
	} {
		text, err := fs.ReadFile(docs.Manual, name)
		must.Succeed(t, err)
		pages[name] = string(text)
	}
	dir := pages.write(t)
	must.Succeed(t, os.CopyFS(filepath.Join(dir, "platforms"), os.DirFS(testenv.Corpus(t, "openapi"))))
	for _, name := range []string{"counts.json", "SOURCE.md", "licenses"} {
		must.Succeed(t, os.RemoveAll(filepath.Join(dir, "platforms", name)))
	}
	// A file written a moment ago would be read a second time.
	must.Succeed(t, filepath.WalkDir(dir, func(name string, _ fs.DirEntry, err error) error {
		must.Succeed(t, err)
		return os.Chtimes(name, time.Unix(1e9, 0), time.Unix(1e9, 0))
	}))
	return dir
}

// explore opens an operation and every reference left in what that shows, but
// for those already seen, and returns all the views.
func (r reader) explore(t *testing.T, platform, id string, seen map[string]bool) []string {
	t.Helper()
	var views []string
	for refs := []string{""}; len(refs) > 0; refs = refs[1:] {
		view := r.call(t, "docs_get_operation", fmt.Sprintf(`"platform":%q,"opId":%q,"ref":%q`, platform, id, refs[0]))
		if !strings.HasPrefix(view, fmt.Sprintf(`{"id":%q`, id)) || len(view) > maxView {
			t.Fatalf("%s %s gives %d bytes: %.200s", id, refs[0], len(view), view)
		}
		for _, after := range strings.Split(view, `"$ref":"`)[1:] {
			if ref, _, _ := strings.Cut(after, `"`); !seen[ref] {
				seen[ref], refs = true, append(refs, ref)
			}
		}
		views = append(views, view)
	}
	return views
}

// source is a document decoded apart from the host, to compare with.
type source map[string]any

func (s source) follow(value any) map[string]any {
	object, _ := value.(map[string]any)
	if ref, ok := object["$ref"].(string); ok {
		var to any = map[string]any(s)
		for _, step := range strings.Split(ref, "/")[1:] {
			to = s.follow(to)[step]
		}
		return s.follow(to)
	}
	return object
}

// parameters returns what a view has to hold for each of an operation's.
func (s source) parameters(op item) (parts []string) {
	path := s.follow(s.follow(s["paths"])[op.Path])
	for _, owner := range []any{path, path[strings.ToLower(op.Method)]} {
		entries, _ := s.follow(owner)["parameters"].([]any)
		for _, entry := range entries {
			switch parameter := s.follow(entry); parameter["in"] {
			case nil:
				parts = append(parts, `{"x-unresolved":`)
			case "body":
				parts = append(parts, `"requestBody":{`)
			case "formData":
				parts = append(parts, fmt.Sprintf(`%q:{`, parameter["name"]))
			default:
				parts = append(parts, fmt.Sprintf(`"name":%q`, parameter["name"]))
			}
		}
	}
	return parts
}

func TestRealDocuments(t *testing.T) {
	t.Parallel()
	r := serve(t, corpusFolder(t))
	read := func(name string) []byte {
		text, err := os.ReadFile(testenv.Corpus(t, "openapi", name))
		must.Succeed(t, err)
		return text
	}
	counts := must.Decode[map[string]struct{ Operations int }](t, string(read("counts.json")))
	if len(counts) != 14 {
		t.Fatalf("counts.json lists %d documents", len(counts))
	}
	for name, want := range counts {
		t.Run(name, func(t *testing.T) {
			platform := strings.TrimSuffix(strings.TrimSuffix(name, filepath.Ext(name)), "/openapi")
			var document map[string]any
			if text := read(name); json.Unmarshal(text, &document) != nil {
				must.Succeed(t, yaml.Unmarshal(text, &document))
			}
			operations := r.all(t, "docs_list_operations", fmt.Sprintf(`,"platform":%q`, platform))
			if len(operations) != want.Operations {
				t.Errorf("%d operations of %d", len(operations), want.Operations)
			}
			seen := map[string]bool{}
			for _, op := range operations {
				view := r.explore(t, platform, op.ID, seen)[0]
				must.Succeed(t, holds(view, append(source(document).parameters(op), fmt.Sprintf(`"method":%q,"path":%q`, op.Method, op.Path))...))
			}
		})
	}

	t.Run("dangling references cost no parameter", func(t *testing.T) {
		operations := r.all(t, "docs_list_operations", `,"platform":"meilisearch-1.4"`)
		tasks := operations[slices.IndexFunc(operations, func(op item) bool { return op.Method+op.Path == "GET/tasks" })]
		view := r.call(t, "docs_get_operation", fmt.Sprintf(`"platform":"meilisearch-1.4","opId":%q`, tasks.ID))
		if got := must.Decode[struct{ Parameters []struct{ Name string } }](t, view).Parameters; len(got) != 14 {
			t.Errorf("GET /tasks has %v", got)
		}
	})

	t.Run("search", func(t *testing.T) {
		right := 0
		for _, q := range questions {
			hits := must.Decode[list](t, r.call(t, "docs_search", fmt.Sprintf(`"query":%q,"limit":3`, q[0]))).Items
			if slices.ContainsFunc(hits, func(hit item) bool {
				return slices.Contains(strings.Fields(q[1]), strings.Trim(hit.Slug+hit.Platform+"/"+hit.ID, "/"))
			}) {
				right++
			} else {
				t.Logf("%s finds %v", q[0], hits)
			}
		}
		if t.Logf("%d of %d have an answer in the first three", right, len(questions)); right < 18 {
			t.Fail()
		}
	})
}

// The questions and their answers are model-labelled. An answer is a slug, or
// a platform and an id; where there are several, any will do.
var questions = [][2]string{
	{"How do I refund a payment?", "stripe-2022/PostRefunds stripe-2022/PostChargesChargeRefunds stripe-2022/PostChargesChargeRefund"},
	{"cancel a customer's subscription", "stripe-2022/DeleteSubscriptionsSubscriptionExposedId stripe-2022/DeleteCustomersCustomerSubscriptionsSubscriptionExposedId"},
	{"schedule a message to be sent to a channel later", "slack-web.swagger/chat_scheduleMessage"},
	{"transcribe an audio file", "openai/createTranscription"},
	{"download a model in ollama", "ollama/pull"},
	{"set the synonyms of an index", "meilisearch-1.4/indexes.settings.synonyms.update"},
	{"how much revenue did the cafe make?", "cafe/getRevenue"},
	{"hide a draft page from the docs", "docs-endpoint"},
	{"all readers share one rate limit behind my proxy", "docs-endpoint"},
	{"connect Cursor to the host", "mcp-clients"},

	{"怎么把语音转成文字？", "dify-zh/basicChatAudioToTextCn"},
	{"如何新建一个知识库", "dify-zh/createDataset"},
	{"给会话改个名字", "dify-zh/renameBasicChatConversationCn"},
	{"停止正在运行的工作流", "dify-zh/stopWorkflowTaskGenerationCn"},
	{"查看文档的索引进度", "dify-zh/getDocumentIndexingStatus"},
	{"用户怎么修改自己的密码", "gin-vue-admin-zh.swagger/post_user_changePassword"},
	{"获取登录验证码", "gin-vue-admin-zh.swagger/post_base_captcha"},
	{"复制一个角色", "gin-vue-admin-zh.swagger/post_authority_copyAuthority"},
	{"第一次启动后密钥在哪里？", "getting-started"},
	{"怎样在 Claude Code 里接入 MCP", "mcp-clients"},
}
