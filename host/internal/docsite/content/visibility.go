package content

import (
	"fmt"
	"net"
	"regexp"
	"slices"
	"strings"

	"github.com/caphost/caphost/sdk/openapi/tree"
)

// visibility is the set of hosts on which something shows. The zero value is all.
type visibility struct {
	limited bool
	hosts   []string
}

var hidden = visibility{limited: true}

func (v visibility) on(host string) bool { return !v.limited || slices.Contains(v.hosts, host) }

func (v visibility) nowhere() bool { return v.limited && len(v.hosts) == 0 }

// and returns where both show.
func (v visibility) and(other visibility) visibility {
	if !v.limited {
		return other
	}
	return visibility{true, slices.DeleteFunc(slices.Clone(v.hosts), func(host string) bool { return !other.on(host) })}
}

func (v visibility) meets(other visibility) bool { return !v.and(other).nowhere() }

// within reports whether other shows wherever v does.
func (v visibility) within(other visibility) bool {
	return !other.limited || v.limited && len(v.and(other).hosts) == len(v.hosts)
}

// hostName drops what does not tell hosts apart: case, port and a final dot.
func hostName(host string) string {
	if name, _, err := net.SplitHostPort(host); err == nil {
		host = name
	}
	return strings.ToLower(strings.TrimSuffix(strings.Trim(host, "[]"), "."))
}

var hostSyntax = regexp.MustCompile(`^[\w.:\[\]-]+$`)

// pageVisibility is readVisibility with the keys that only pages and groups have.
func pageVisibility(file string, keys *tree.Node) (visibility, []Problem) {
	if groups := keys.Get("groups"); len(groups.List()) > 0 {
		return hidden, []Problem{{Hidden, file, groups.Line, "groups keeps it for some readers, and this endpoint knows none"}}
	}
	switch flag := keys.Get("published"); {
	case flag == nil || flag.True():
	case flag.Kind() == tree.Bool:
		return hidden, []Problem{{Hidden, file, flag.Line, "published is false"}}
	default:
		if _, err := parseDate(flag.Text()); err != nil { // To Hugo it is a date.
			return hidden, []Problem{{Unreadable, file, flag.Line, "published must be true or false, without quotes, or a date; hidden until it is"}}
		}
	}
	return readVisibility(file, keys, "")
}

// readVisibility applies the keys that hide, each with prefix before it. What
// it cannot read hides too.
func readVisibility(file string, keys *tree.Node, prefix string) (visibility, []Problem) {
	flags := []string{"draft", "unlisted", "hidden", "private"}
	if prefix != "" {
		flags = append(flags, "internal")
	}
	for _, key := range flags {
		key = prefix + key
		switch flag := keys.Get(key); {
		case flag.True():
			return hidden, []Problem{{Hidden, file, flag.Line, key + " is true"}}
		case flag != nil && flag.Kind() != tree.Bool:
			return hidden, []Problem{{Unreadable, file, flag.Line, key + " must be true or false, without quotes; hidden until it is"}}
		}
	}
	hosts := keys.Get(prefix + "hosts")
	if hosts == nil {
		return visibility{}, nil
	}
	v := hidden
	for _, item := range hosts.List() {
		for name := range strings.SplitSeq(item.Text(), ",") {
			if name = strings.TrimSpace(name); item.Kind() != tree.String || !hostSyntax.MatchString(name) {
				message := fmt.Sprintf("%shosts must list names such as docs.example.com, not %q; hidden until it does", prefix, name)
				return hidden, []Problem{{Unreadable, file, item.Line, message}}
			}
			v.hosts = append(v.hosts, hostName(name))
		}
	}
	if v.nowhere() {
		return v, []Problem{{Unreachable, file, hosts.Line, prefix + "hosts is empty, so it shows on no host"}}
	}
	return v, nil
}
