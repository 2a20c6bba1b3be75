package config

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/caphost/caphost/host/internal/harness/must"
)

func problemsOf(t *testing.T, dir, text string, environ ...string) []string {
	t.Helper()
	_, err := loadIn(t, dir, text, environ...)
	problems, ok := errors.AsType[Problems](err)
	if !ok {
		t.Fatalf("got %v, want problems with:\n%.200s", err, text)
	}
	return strings.Split(strings.ReplaceAll(problems.Error(), dir+string(filepath.Separator), ""), "\n")
}

// Each line that is wrong says, after "#", what its message holds.
func TestAllMistakesAreReportedAtOnce(t *testing.T) {
	const text = `datadir = "x"          # datadir is not a setting; did you mean "data_dir"?
log = "debug"                          # log is a block
tenant = {}                            # tenant is a block
server {
  lisen        = ":1"                  # did you mean "listen"?
  call_timeout = 30                    # server.call_timeout: expected a duration above zero with its unit
  tls_cert     = "cert.pem"            # needs server.tls_key too
  trusted_proxies = ["::1", "x", "y"]  # item 2, item 3: expected a network
  public_url   = "https://a"
  public_url   = "https://b"           # "public_url" was already set
}
server {}                              # server is already defined on line 4
admin { listen = "127.0.0.1:8080" }    # the same address as server.listen
plugins "crossref" {}                  # did you mean "plugin"?
plugin {}                              # plugin takes one label
plugin "My.Plugin" {}                  # a label is 1 to 64
plugin "holiday_cn" {}                 # did you mean "holiday-cn"?
plugin "crossref" {
  rate_limit  = "3/fortnight"          # expected a rate
  concurrency = 1.5                    # expected a whole number
  zzz         = 1                      # expected one of cache_ttl, calls, command,
  sandbox { memory = 512 }             # expected a size of 1MiB or more
  settings {
    api_key = env("UNSET")             # the variable UNSET is not set
    other   = file("absent")           # relative paths start from
    bare    = word                     # Put text in quotes
    huge    = 1 / 0                    # a finite number
  }
}
plugin "crossref" {}                   # plugin.crossref is already defined on line 18
plugin "mirror" { use = "crosref" }    # did you mean "crossref"?
plugin "mine" { command = "./mine" }   # expected a program and its arguments
plugin "pinned" {
  sha256 = "0123456789012345678901234567890123456789012345678901234567890123" # there is none
}
plugin "both" {
  command = ["x"]
  use     = "arxiv"                    # cannot go with command
  calls   = ["a*b/*"]                    # item 1: expected "*"
}
tenant "acme" {
  allow = [
    "public_holiday",                  # did you mean "public_holiday/*"?
    "scholarly_search/mirror",
    "scholarly_search/miror",          # no plugin block is labelled "miror"; did you mean "mirror"?
    "a/b/c",                           # item 4: expected
  ]
  quota         = "10/week"            # expected a quota
  replay_window = "2d"                 # longer than ledger.retention
}
nats {
  listen   = ":4222"                   # needs nats.token too
  replicas = 3                         # the embedded server keeps one copy
}
usage { timezone = "Beijing" }         # expected a time zone
`
	got := problemsOf(t, t.TempDir(), text)
	for i, line := range strings.Split(text, "\n") {
		if _, want, wrong := strings.Cut(line, "# "); wrong {
			at := fmt.Sprintf("plugins.hcl:%d: ", i+1)
			if len(got) == 0 || !strings.HasPrefix(got[0], at) || !strings.Contains(got[0], want) {
				t.Fatalf("want %s… %s, next of:\n%s", at, want, strings.Join(got, "\n"))
			}
			got = got[1:]
		}
	}
	equal(t, got, []string{})
}

func TestBrokenSyntaxNamesItsLine(t *testing.T) {
	for text, want := range map[string]string{
		"\nserver {\n":                             "plugins.hcl:2: Unclosed configuration block",
		"\n\ndata_dir = \"caf\xe9\"":               "plugins.hcl:3: Invalid character encoding",
		"data_dir = " + strings.Repeat("[", 50000): "plugins.hcl:1: Nested too deeply",
	} {
		if got := problemsOf(t, t.TempDir(), text)[0]; !strings.HasPrefix(got, want) {
			t.Errorf("got %s, want %s", got, want)
		}
	}
	if _, err := loadIn(t, t.TempDir(), strings.Repeat("\n", maxFileSize+1)); !strings.Contains(fmt.Sprint(err), "larger than") {
		t.Errorf("got %v for a file over the limit", err)
	}
}

func TestATypoGetsOneMessageThatNamesIt(t *testing.T) {
	const backslashes = "write a Windows path with forward slashes"
	for line, want := range map[string]string{
		`data_dir = “Hunter2”`:                      `column 12: “ is a curly quote; type a straight double quote (")`,
		`data_dir = ‘Hunter2’`:                      "‘ is a curly quote",
		`data_dir = „Hunter2“`:                      "„ is a curly quote",
		`data_dir = “Hunter2"`:                      "“ is a curly quote",
		`data_dir = "Hunter2”`:                      "a curly quote does not close it",
		`data_dir ＝ "Hunter2"`:                      "full-width character; type =",
		"\u00a0 data_dir = \"Hunter2\"":             "column 1: it is a no-break space (U+00A0)",
		"data_dir\u202f= \"Hunter2\"":               "a no-break space (U+202F)",
		"data_dir =\u3000\"Hunter2\"":               "a special space (U+3000)",
		"data\u200b_dir = \"Hunter2\"":              "an invisible character (U+200B)",
		"\ufeffdata_dir = \"Hunter2\"":              "an invisible character (U+FEFF)",
		"nats { max_age = \"7\u00a0d\" }":           "; it holds a no-break space (U+00A0)",
		"log { level = \"info\u200b\" }":            "; it holds an invisible character (U+200B)",
		"tenant \"a\" { allow = [\"*\u2060\"] }":    "; it holds an invisible character (U+2060)",
		`data_dir = "C:\caphost\Hunter2"`:           backslashes,
		`data_dir = "C:\Users\Hunter2"`:             backslashes,
		`data_dir = "C:\temp\new"`:                  backslashes,
		`data_dir = "C:\temp\"`:                     backslashes,
		`data_dir = "${env("HOME")}\Hunter2"`:       backslashes,
		`data_dir = file("C:\temp\tHunter2")`:       backslashes,
		`plugin "a" { command = ["C:\new/a.exe"] }`: backslashes,
	} {
		got := problemsOf(t, t.TempDir(), "# “Comments” may hold\u00a0anything.\n"+line+"\nserver { listen = \":1\" }\n")
		if len(got) != 1 || !strings.HasPrefix(got[0], "plugins.hcl:2: ") || !strings.Contains(got[0], want) || strings.Contains(got[0], "Hunter2") {
			t.Errorf("%q gave %q, want only %q", line, got, want)
		}
	}
	if got := problemsOf(t, t.TempDir(), "a = “x”\nb = 1\n\u00a0c = 2"); len(got) != 2 || !strings.HasPrefix(got[1], "plugins.hcl:3: ") {
		t.Errorf("two lines with typos gave %q", got)
	}
	// Inside quotes, these characters are text.
	equal(t, load(t, "plugin \"arxiv\" { env = { A = \"“a”\u00a0\u200b\\t\" } }").Plugins[0].Env["A"], "“a”\u00a0\u200b\t")
}

func TestNoMessageShowsASecret(t *testing.T) {
	const secret = "Hunter2"
	dir := t.TempDir()
	check := func(text string, environ ...string) {
		if _, err := loadIn(t, dir, text, append(environ, "S="+secret)...); strings.Contains(fmt.Sprint(err), secret) {
			t.Errorf("%s\ngave: %v", text, err)
		}
	}
	c := &Config{Plugins: []Plugin{{Name: "arxiv"}}, Tenants: []Tenant{{Name: "acme"}}}
	for _, s := range c.settings() {
		check(`plugin "arxiv" {}`+"\n"+`tenant "acme" {}`, variableFor(s.key)+"=x://user:"+secret+"@host:port/%zz")
		names := strings.Split(s.key, ".")
		if len(names) > 2 {
			names = append([]string{names[0] + " " + names[1]}, names[2:]...)
		}
		for _, value := range []string{`env("S")`, `[env("S")]`, `{ a = [env("S")] }`} {
			check(strings.Join(names, " {\n") + " = " + value + strings.Repeat("\n}", len(names)-1))
		}
	}
	for _, expr := range []string{
		`Hunter2`, `Hunter2()`, `"a${Hunter2}"`, `"a%{Hunter2}"`, `"Hunter2`, `"Hunter2" Hunter2`, `'Hunter2'`, `file(env("S"))`,
		`env("S") + 1`, `{ a = 1 }[env("S")]`, `{ for s in [1, 2] : env("S") => s }`, `env("S") ? 1 : 2`, "<<END\nHunter2",
	} {
		text := "plugin \"arxiv\" {\nsettings {\nkey = " + expr + "\n}\n}"
		problemsOf(t, dir, text, "S="+secret)
		check(text)
	}
}

func TestReadMayNotExposeSecrets(t *testing.T) {
	dir := t.TempDir()
	write(t, filepath.Join(dir, "included", "token"), "t")
	write(t, filepath.Join(dir, "real-keys", "key.pem"), "")
	must.Succeed(t, os.Symlink("real-keys", filepath.Join(dir, "keys")))
	must.Succeed(t, os.Symlink(".", filepath.Join(dir, "self")))
	text := func(read string) string {
		return fmt.Sprintf(`data_dir = "var/data"
server {
  tls_cert = "cert.pem"
  tls_key  = "keys/key.pem"
}
nats {
  url         = "nats://a"
  credentials = "nats/host.creds"
  token       = file("included/token")
}
plugin "arxiv" {
  sandbox { read = [%q] }
}`, read)
	}
	for read, exposed := range map[string]string{
		".": "the configuration file", "/": "the configuration file", "self": "the configuration file", "plugins.hcl": "the configuration file",
		"var": "the data folder", "var/data/state/x": "the data folder", "self/var/data": "the data folder",
		"real-keys": "server.tls_key", "nats": "nats.credentials", "included": "a file that file() reads",
	} {
		got := problemsOf(t, dir, text(read))
		if len(got) != 1 || !strings.HasPrefix(got[0], "plugins.hcl:12: ") || !strings.Contains(got[0], "would expose "+exposed) {
			t.Errorf("read %q: got %q, want it to expose %s", read, got, exposed)
		}
	}
	for _, read := range []string{"var/data-public", "cert.pem", "self/weather"} {
		_, err := loadIn(t, dir, text(read))
		must.Succeed(t, err)
	}
}

func TestMistakesInWhatIsEachTenants(t *testing.T) {
	const plugin = `plugin "arxiv" {}` + "\n"
	for text, want := range map[string]string{
		plugin + "tenant \"a\" {\ncredentials \"arxv\" { token = \"Hunter2\" }\n}":                                  `no plugin block is labelled "arxv"; did you mean "arxiv"?`,
		plugin + "tenant \"a\" {\ncredentials { token = \"Hunter2\" }\n}":                                           "takes one label",
		plugin + "tenant \"a\" {\ncredential \"arxiv\" { token = \"Hunter2\" }\n}":                                  `did you mean "credentials"?`,
		plugin + "tenant \"a\" {\ncredentials \"arxiv\" { token = [\"Hunter2\"] }\n}":                               "tenant.a.credentials.arxiv",
		plugin + "tenant \"a\" {\ncredentials \"arxiv\" {}\ncredentials \"arxiv\" {}\n}":                            "line 3",
		"plugin \"arxiv\" { per_tenant = false }\ntenant \"a\" {\ncredentials \"arxiv\" { token = \"Hunter2\" }\n}": `cannot go with the credentials of tenant "a"`,
		"plugin \"arxiv\" {\nper_tenant = false\nsandbox { write = [\"out/{{tenant}}\"] }\n}":                       "cannot hold {{tenant}}",
		"plugin \"arxiv\" {\nsandbox { write = [\".\"] }\n}":                                                        "would expose the configuration file",
		"plugin \"arxiv\" {\nsandbox { write = [\"{{tenant}}\"] }\n}\ntenant \"data\" {}":                           "would expose the data folder",
	} {
		if got := problemsOf(t, t.TempDir(), text); len(got) != 1 || !strings.Contains(got[0], want) || strings.Contains(got[0], "Hunter2") {
			t.Errorf("%s\ngave %q, want only %q", text, got, want)
		}
	}
}
