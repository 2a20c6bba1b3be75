package scaffold

import (
	"cmp"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2/hclwrite"
	"github.com/zclconf/go-cty/cty"

	"github.com/caphost/caphost/sdk/hosting/schema"
)

// Block is a plugin's block in plugins.hcl. All but Name and Command may be zero.
type Block struct {
	Name    string
	Command []string
	SHA256  string
	// Env names variables that the host is to pass on.
	Env []string
	// Settings describes the settings, and Values is a JSON object that fits it.
	Settings *schema.Schema
	Values   []byte

	// Acts is whether the plugin has an action. Marked names the queries that
	// are to be served as actions.
	Acts   bool
	Marked []string

	Unconfined, NoNetwork bool
	Read                  []string
	Memory                string
}

// String returns the block, ready to paste. Settings with no value are there as
// comments, and each secret is read from a variable.
func (b Block) String() string {
	var text strings.Builder
	line := func(format string, args ...any) { fmt.Fprintf(&text, format+"\n", args...) }
	nested := func(name string, lines []string) {
		if len(lines) > 0 {
			line("%s {\n%s\n}", name, strings.Join(lines, "\n"))
		}
	}
	if b.Acts {
		line("# A tenant gets this plugin's actions only through allow_actions = [%s].", quote("*/"+b.Name))
	}
	line("plugin %s {\ncommand = %s", quote(b.Name), list(b.Command))
	if b.SHA256 != "" {
		line("sha256 = %s", quote(b.SHA256))
	}
	var env []string
	for _, name := range b.Env {
		env = append(env, fmt.Sprintf("%s = env(%[1]s)", quote(name)))
	}
	nested("env =", env)
	nested("settings", b.settings())
	nested("sandbox", b.sandbox())
	for _, name := range slices.Compact(slices.Sorted(slices.Values(b.Marked))) {
		nested("capability "+quote(name), []string{`effect = "action"`})
	}
	line("}")
	return string(hclwrite.Format([]byte(text.String())))
}

func (b Block) sandbox() (lines []string) {
	if b.Unconfined {
		return []string{"enabled = false"}
	}
	if b.NoNetwork {
		lines = append(lines, "network = false")
	}
	if len(b.Read) > 0 {
		lines = append(lines, "read = "+list(b.Read))
	}
	if b.Memory != "" {
		lines = append(lines, "memory = "+quote(b.Memory))
	}
	return lines
}

// blanks stand for a value that is yet to be chosen, by type.
var blanks = map[string]string{
	schema.String: `""`, schema.Integer: "0", schema.Number: "0", schema.Boolean: "false", schema.Array: "[]", schema.Object: "{}",
}

func (b Block) settings() (lines []string) {
	if b.Settings == nil {
		return nil
	}
	var given map[string]json.RawMessage
	_ = json.Unmarshal(b.Values, &given) // With no values, all are comments.
	for _, p := range b.Settings.Properties {
		lines = append(lines, "# "+strings.Join(strings.Fields(p.Schema.Description), " "))
		value, prefix := given[p.Name], ""
		if value == nil {
			value, prefix = []byte(cmp.Or(string(p.Schema.Default), blanks[p.Schema.Type])), "# "
		}
		lines = append(lines, prefix+p.Name+" = "+expression(p.Schema, value, b.Name+"_"+p.Name))
	}
	return lines
}

var notInVariable = regexp.MustCompile(`[^A-Z0-9]`)

// expression writes a JSON value in HCL. variable names it, if it is a secret.
func expression(s *schema.Schema, value []byte, variable string) string {
	if s == nil {
		s = new(schema.Schema)
	}
	var parts []string
	switch value[0] {
	case '"':
		if s.WriteOnly {
			return "env(" + quote(notInVariable.ReplaceAllString(strings.ToUpper(variable), "_")) + ")"
		}
		var text string
		_ = json.Unmarshal(value, &text)
		return quote(text)
	case '[':
		var items []json.RawMessage
		_ = json.Unmarshal(value, &items)
		for i, item := range items {
			parts = append(parts, expression(s.Items, item, fmt.Sprint(variable, "_", i+1)))
		}
		return "[" + strings.Join(parts, ", ") + "]"
	case '{':
		for name, member := range schema.Members(value) {
			parts = append(parts, quote(name)+" = "+expression(cmp.Or(s.Property(name), s.Additional.Values), member, variable+"_"+name))
		}
		return "{" + strings.Join(parts, ", ") + "}"
	}
	return string(value)
}

func quote(text string) string { return string(hclwrite.TokensForValue(cty.StringVal(text)).Bytes()) }

func list(words []string) string {
	var quoted []string
	for _, word := range words {
		quoted = append(quoted, quote(word))
	}
	return "[" + strings.Join(quoted, ", ") + "]"
}
