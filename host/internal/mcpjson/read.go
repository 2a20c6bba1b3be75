// Package mcpjson turns the servers in an MCP client's mcp.json, as Claude, Cursor
// and VS Code write it, into blocks of plugins.hcl. Start at Import.
package mcpjson

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/tailscale/hujson"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const (
	maxSize = 16 << 20
	// maxBrackets bounds the parser's recursion.
	maxBrackets = 100_000
)

type member struct {
	name  string
	value hujson.ValueTrimmed
}

// members returns an object's members in order. Of two with one name the last counts, as in the clients.
func members(value hujson.ValueTrimmed) (all []member) {
	object, ok := value.(*hujson.Object)
	if !ok {
		return nil
	}
	at := map[string]int{}
	for _, m := range object.Members {
		name, _ := text(m.Name.Value)
		if _, seen := at[name]; !seen {
			at[name], all = len(all), append(all, member{})
		}
		all[at[name]] = member{name, m.Value.Value}
	}
	return all
}

// text returns a string, or how a number or a boolean is written.
func text(value hujson.ValueTrimmed) (string, bool) {
	literal, ok := value.(hujson.Literal)
	return literal.String(), ok && literal.Kind() != 'n'
}

// position is all that is shown of the parser's message, since the rest may quote a secret.
var position = regexp.MustCompile(`line \d+, column \d+`)

func parse(path string) (hujson.ValueTrimmed, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer func() { _ = f.Close() }()
	content, err := io.ReadAll(io.LimitReader(transform.NewReader(f, unicode.BOMOverride(transform.Nop)), maxSize+1))
	switch {
	case err != nil:
		return nil, err
	case len(content) > maxSize || bytes.Count(content, []byte("["))+bytes.Count(content, []byte("{")) > maxBrackets:
		return nil, fmt.Errorf("%s is too large; the limits are %d MiB and %d lists and objects", path, maxSize>>20, maxBrackets)
	case len(bytes.TrimSpace(content)) == 0:
		return nil, fmt.Errorf("%s is empty", path)
	}
	if at := len(content) - len(bytes.TrimLeftFunc(content, func(r rune) bool { return r != '\uFFFD' })); !utf8.Valid(content) {
		return nil, fmt.Errorf("%s: line %d is not UTF-8; save the file in that encoding", path, 1+bytes.Count(content[:at], []byte("\n")))
	}
	top, err := hujson.Parse(append(content, '\n')) // A comment must end with one.
	if err != nil {
		return nil, fmt.Errorf("%s: %s: this is not JSON; look there for text around the object, a missing comma or bracket, a curly or single quote, a no-break space, or a backslash that is not doubled", path, position.FindString(err.Error()))
	}
	return top.Value, nil
}

// find returns the servers from each place where a client keeps them.
func find(top hujson.ValueTrimmed) (servers []member) {
	for _, m := range members(top) {
		switch strings.ToLower(m.name) {
		case "mcpservers", "servers", "mcp.servers":
			servers = append(servers, members(m.value)...)
		case "mcp": // VS Code's settings.json
			servers = append(servers, find(m.value)...)
		case "projects": // Claude Code's .claude.json
			for _, project := range members(m.value) {
				servers = append(servers, find(project.value)...)
			}
		}
	}
	return servers
}

type pair struct{ name, value string }

type server struct {
	command      []string
	url          string
	env, headers []pair
	disabled     bool
	// unused names the members that have no counterpart.
	unused []string
}

func readServer(value hujson.ValueTrimmed) (s server, err error) {
	var program, kind string
	for _, m := range members(value) {
		if m.value.Kind() == 'n' {
			continue
		}
		ok := true
		switch strings.ToLower(m.name) {
		case "command":
			program, ok = text(m.value)
		case "args":
			s.command, ok = texts(m.value)
		case "url", "serverurl", "httpurl":
			s.url, ok = text(m.value)
		case "type", "transport":
			kind, ok = text(m.value)
		case "env":
			s.env, ok = pairs(m.value)
		case "headers":
			s.headers, ok = pairs(m.value)
		case "disabled":
			s.disabled, ok = m.value.Kind() == 't', m.value.Kind() == 't' || m.value.Kind() == 'f'
		default:
			s.unused = append(s.unused, m.name)
		}
		if !ok {
			return s, fmt.Errorf("its %q is of the wrong type", m.name)
		}
	}
	program, s.url, kind = strings.TrimSpace(program), strings.TrimSpace(s.url), strings.ToLower(strings.TrimSpace(kind))
	switch words := strings.Fields(program); {
	case kind == "sse" || kind == "ws":
		return s, fmt.Errorf("its transport is %s, and only stdio and Streamable HTTP are supported; many servers have that at /mcp", kind)
	case (program == "") == (s.url == ""):
		return s, errors.New(`it must have either "command" or "url"`)
	case program == "":
		s.command, s.unused, s.env = nil, unusedIf(s.env, "env", s.unused), nil
		return s, nil
	case strings.ContainsAny(words[0], `/\`) || strings.ContainsAny(program, `"'`):
		s.command = slices.Concat([]string{program}, s.command)
	default: // Cursor takes a whole line here.
		s.command = slices.Concat(words, s.command)
	}
	s.unused, s.headers = unusedIf(s.headers, "headers", s.unused), nil
	return s, nil
}

func unusedIf(values []pair, name string, unused []string) []string {
	if len(values) > 0 {
		return append(unused, name)
	}
	return unused
}

func texts(value hujson.ValueTrimmed) (all []string, ok bool) {
	list, ok := value.(*hujson.Array)
	if !ok {
		return nil, false
	}
	for _, item := range list.Elements {
		word, ok := text(item.Value)
		if !ok {
			return nil, false
		}
		all = append(all, word)
	}
	return all, true
}

// pairs leaves out what is null, which unsets a variable.
func pairs(value hujson.ValueTrimmed) (all []pair, ok bool) {
	for _, m := range members(value) {
		if word, ok := text(m.value); ok {
			all = append(all, pair{m.name, word})
		} else if m.value.Kind() != 'n' {
			return nil, false
		}
	}
	return all, value.Kind() == '{'
}
