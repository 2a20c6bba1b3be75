package authors_test

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/caphost/caphost/host/internal/harness"
	"github.com/caphost/caphost/host/internal/harness/must"
	"github.com/caphost/caphost/host/internal/sandbox"
	"github.com/caphost/caphost/sdk/hosting/conform"
)

func TestTheAuthorsCommands(t *testing.T) {
	t.Parallel()
	h := harness.New(t, "not a configuration, which none of these reads")
	h.Write("shelf/note", "a note")
	type outcome struct {
		code   int
		stdout string
		stderr []string
	}
	cases := map[string]outcome{
		"call obey do=log --set key=open-sesame --env REGION=eu -- PLUGIN": {0, `"text": "eu"`, []string{"logged", "request_id=", `key="[secret]"`, "printed"}},
		"call obey do=shelf/note --read shelf -- PLUGIN":                   {0, "a note", nil},
		"call obey do=shelf/note --sandbox=false -- PLUGIN":                {0, "a note", nil},
		"call obey do=keep --state-dir state --memory 1GiB -- PLUGIN":      {0, "text", nil},
		"call obey do=fail -- PLUGIN":                                      {1, "", []string{"clients do not see: the disk is full", "caphost: provider_failed\n"}},
		"call obey do=wait --timeout 20ms -- PLUGIN":                       {1, "", []string{"provider_timeout"}},
		"call obey did=log -- PLUGIN":                                      {1, "", []string{`"did" is not a known field`, `"do" is required`}},
		"call obay -- PLUGIN":                                              {1, "", []string{`it has ["obey"]`}},
		"call obey --set kee=x -- PLUGIN":                                  {1, "", []string{`"kee" is not a known field`, "--set"}},
		"call obey -- nowhere":                                             {1, "", []string{"./nowhere"}},
		"call obey do=log":                                                 {2, "", []string{"end with --"}},
		"call obey log -- PLUGIN":                                          {2, "", []string{"name=value"}},
		"call obey --set open-sesame -- PLUGIN":                            {2, "", []string{"name=value"}},
		"call obey --read nowhere -- PLUGIN":                               {2, "", []string{"--read", "nowhere"}},
		"call obey --memory lots -- PLUGIN":                                {2, "", []string{"--memory", "512MiB"}},
		"check -- PLUGIN":                                                  {1, "", []string{"ok    handshake", "FAIL  examples", "add arguments that succeed", "skip  exit"}},
		"check --slow obey -- PLUGIN":                                      {2, "", []string{"in JSON"}},
		"call pay do=all -- PAYER":                                         {0, "paid", []string{"units: 3\n"}},
		"call pay do=everything -- PAYER":                                  {0, "paid", []string{"units: 5\n"}},
		"call pay do=reject -- PAYER":                                      {1, "", []string{`detail: {"text":"too late"}`, "request_rejected: no (the action was not done)"}},
		"call pay do=half -- PAYER":                                        {1, "", []string{"some of it may have been done"}},
		"call pay do=exit -- PAYER":                                        {1, "", []string{"outcome_unknown", "exit status 3"}},
		"call pay -- PAYER":                                                {1, "", []string{"invalid_argument", "was not done"}},
		"call obey do=fail --action obey -- PLUGIN":                        {1, "", []string{"outcome_unknown: the action may have happened"}},
		"check -- PAYER":                                                   {0, `allow_actions = ["*/payer"]`, []string{"not run: the examples of the action pay; --run-actions"}},
		"check --action ob* -- PLUGIN":                                     {0, "capability \"ob*\" {\n    effect = \"action\"", []string{"not run: the examples of the action obey"}},
		"check --action obey --run-actions -- PLUGIN":                      {1, "", []string{"obey has no example"}},
		"check --action obay -- PLUGIN":                                    {1, "", []string{`"obay" is marked as an action`, "skip  examples"}},
		"new fresh --action --capability public_holiday":                   {2, "", []string{"not both"}},
		"new shelf":                      {1, "", []string{"is not empty"}},
		"new fresh --capability weather": {2, "", []string{"public_holiday or scholarly_search"}},
		"new fresh --sdk shelf":          {1, "", []string{"is not caphost's source"}},
	}
	if sandbox.Support().Enforced {
		cases["call obey do=shelf/note -- PLUGIN"] = outcome{1, "", []string{"permission denied"}}
	}
	for line, want := range cases {
		args := strings.Fields("plugin " + line)
		if mode, runs := map[string]string{"PLUGIN": "chatty", "PAYER": "payer"}[args[len(args)-1]]; runs {
			args = append(args[:len(args)-1], subject(t), mode)
		}
		got := h.Try(args...)
		if got.Code != want.code || want.stdout == "" && got.Stdout != "" || strings.Contains(got.Stderr, "open-sesame") {
			t.Errorf("%s gave %+v", line, got)
		}
		mustHave(t, got.Stdout, want.stdout)
		mustHave(t, got.Stderr, want.stderr...)
	}
	if _, err := os.Stat(filepath.Join(h.Dir, "state", "kept")); err != nil {
		t.Error(err)
	}

	var verdict struct {
		Passed bool
		Checks []conform.Result
		Block  string
	}
	out := h.Run("plugin", "check", "--json", "--example", `obey {"do":"keep"}`, "--env", "REGION=eu", "--", subject(t), "chatty")
	if err := json.Unmarshal([]byte(out), &verdict); err != nil || !verdict.Passed || len(verdict.Checks) == 0 {
		t.Fatalf("got %s (error: %v)", out, err)
	}
	mustHave(t, verdict.Block, `env("REGION")`, `# key = env("CHATTY_KEY")`)
	for _, result := range verdict.Checks {
		mustHave(t, must.Read(t, root, "docs/en-US/writing-a-plugin.md"), "| `"+result.Check+"` |")
	}
}
