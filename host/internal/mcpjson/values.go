package mcpjson

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/caphost/caphost/sdk/redact"
)

// This file makes an expression of HCL from each value: a client's own variables
// and what looks secret become env(), and all else stays text.

var (
	// reference is ${NAME}, ${NAME:-default}, ${env:NAME} or ${input:ID}.
	reference = regexp.MustCompile(`\$\{(?:(env:)?([A-Za-z_]\w*|/)(:-[^{}]*)?|input:([^{}]+))\}`)
	// opaque is the form of a key that nothing names, as in a URL's path.
	opaque        = regexp.MustCompile(`[\w+-]*[A-Za-z0-9]{20,}[\w+=-]*`)
	scheme        = regexp.MustCompile(`(?i)^(bearer|basic|token) +`)
	notInVariable = regexp.MustCompile(`[^A-Z0-9]+`)
)

func (w *writer) argument(label string, command []string, i int) string {
	word := command[i]
	if strings.HasPrefix(word, "~/") { // A server's own home is its state folder.
		word = "${userHome}" + word[1:]
	}
	return w.expression(word, redact.FindArgument(command, i), label+"_secret", fmt.Sprintf("the secret in word %d of the command of %s", i+1, label))
}

func (w *writer) address(label, url string) string {
	return w.expression(url, redact.Find("", url), label+"_secret", "the secret in the url of "+label)
}

func (w *writer) variableValue(label string, p pair) string {
	return w.expression(p.value, redact.Find(p.name, p.value), p.name, fmt.Sprintf("the secret in the variable %q of %s", p.name, label))
}

func (w *writer) headerValue(label string, p pair) string {
	name := strings.TrimPrefix(strings.ToLower(p.name), "x-")
	if name == "authorization" {
		name = "token"
	}
	return w.expression(p.value, redact.Find(p.name, p.value), label+"_"+name, fmt.Sprintf("the secret in the header %q of %s", p.name, label))
}

// expression returns value in HCL. A secret in it is read from a variable of about that name, which meaning explains.
func (w *writer) expression(value string, secrets []string, name, meaning string) string {
	// What has a reference is kept elsewhere already. Its default may be a secret still.
	named := len(secrets) > 0
	secrets = slices.DeleteFunc(secrets, func(secret string) bool { return strings.Contains(secret, "${") && reference.MatchString(value) })
	var t template
	literal := func(text string) {
		for text != "" {
			start, end := nextSecret(text, secrets)
			if t.text(text[:start]); start < end {
				t.call(fmt.Sprintf("env(%q)", w.variable(name, text[start:end], meaning)))
			}
			text = text[end:]
		}
	}
	done := 0
	for _, at := range reference.FindAllStringIndex(value, -1) {
		literal(value[done:at[0]])
		w.refer(&t, reference.FindStringSubmatch(value[at[0]:at[1]]), named)
		done = at[1]
	}
	literal(value[done:])
	return t.String()
}

// nextSecret returns where the first one is in text, or its end twice.
func nextSecret(text string, secrets []string) (start, end int) {
	start, end = len(text), len(text)
	for _, at := range opaque.FindAllStringIndex(text, -1) {
		if found := text[at[0]:at[1]]; strings.ContainsFunc(found, unicode.IsDigit) && strings.ContainsFunc(found, unicode.IsLetter) {
			start, end = at[0], at[1]
			break
		}
	}
	for _, secret := range secrets {
		secret = scheme.ReplaceAllString(secret, "")
		if at := strings.Index(text, secret); secret != "" && at >= 0 && (at < start || at == start && at+len(secret) > end) {
			start, end = at, at+len(secret)
		}
	}
	return start, end
}

// refer writes what a match of reference stands for.
func (w *writer) refer(t *template, match []string, secret bool) {
	name, fallback, input := match[2], strings.TrimPrefix(match[3], ":-"), match[4]
	if own, ok := w.clientsOwn(name); ok && match[1] == "" {
		t.text(own)
		return
	}
	switch start, end := nextSecret(fallback, nil); {
	case input != "":
		t.call(fmt.Sprintf("env(%q)", w.variable(input, match[0], fmt.Sprintf("the input %q", input))))
	case name == "userHome" || name == "HOME":
		t.call(`env("HOME")`)
	case match[3] != "" && (fallback == "" || !secret && start == end):
		t.call(fmt.Sprintf("env(%q, %s)", name, quote(fallback)))
	default:
		if _, known := w.values[name]; !known {
			w.values[name], w.needed = match[0], append(w.needed, name+": as for the client")
		}
		t.call(fmt.Sprintf("env(%q)", name))
	}
}

// clientsOwn returns the value of a name that VS Code and Cursor define.
func (w *writer) clientsOwn(name string) (string, bool) {
	value, ok := map[string]string{
		"workspaceFolder": w.workspace, "workspaceRoot": w.workspace, "workspaceFolderBasename": filepath.Base(w.workspace),
		"pathSeparator": string(filepath.Separator), "/": string(filepath.Separator),
	}[name]
	return value, ok
}

// local returns the path that an argument would be on this machine, or nothing.
func (w *writer) local(word string) string {
	home, _ := os.UserHomeDir()
	if strings.HasPrefix(word, "~/") {
		word = home + word[1:]
	}
	if word = strings.NewReplacer("${workspaceFolder}", w.workspace, "${userHome}", home).Replace(word); filepath.IsAbs(word) {
		return word
	}
	return ""
}

// variable returns a name for value that no other value has.
func (w *writer) variable(name, value, meaning string) string {
	base := cmp.Or(strings.Trim(notInVariable.ReplaceAllString(strings.ToUpper(name), "_"), "_"), "SECRET")
	if base[0] <= '9' { // A shell could not set it.
		base = "MCP_" + base
	}
	name = base
	for n := 2; w.values[name] != "" && w.values[name] != value; n++ {
		name = fmt.Sprintf("%s_%d", base, n)
	}
	if w.values[name] == "" {
		w.values[name], w.needed = value, append(w.needed, name+": "+meaning)
	}
	return name
}

// template is a quoted string of HCL's, in parts.
type template struct{ parts []string }

func (t *template) call(expression string) { t.parts = append(t.parts, "${"+expression+"}") }

// text escapes a $ or % unless a letter or digit follows, since it could open a template with what does.
func (t *template) text(text string) {
	var escaped strings.Builder
	for i, r := range text {
		switch {
		case r == '"' || r == '\\':
			escaped.WriteString(`\` + string(r))
		case r > 0xFFFF && !unicode.IsPrint(r):
			fmt.Fprintf(&escaped, `\U%08x`, r)
		case !unicode.IsPrint(r), (r == '$' || r == '%') && !plainNext.MatchString(text[i+1:]):
			fmt.Fprintf(&escaped, `\u%04x`, r)
		default:
			escaped.WriteRune(r)
		}
	}
	if text != "" {
		t.parts = append(t.parts, escaped.String())
	}
}

var plainNext = regexp.MustCompile(`^\w`)

func (t *template) String() string {
	if len(t.parts) == 1 && strings.HasPrefix(t.parts[0], "${") {
		return t.parts[0][len("${") : len(t.parts[0])-len("}")]
	}
	return `"` + strings.Join(t.parts, "") + `"`
}

func quote(text string) string {
	var t template
	t.text(text)
	return t.String()
}
