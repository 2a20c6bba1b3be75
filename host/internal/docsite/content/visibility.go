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

// hostName drops what does not tell hosts apart: case, port and a final dot.
func hostName(host string) string {
	if name, _, err := net.SplitHostPort(host); err == nil {
		host = name
	}
	return strings.ToLower(strings.TrimSuffix(strings.Trim(host, "[]"), "."))
}

var hostSyntax = regexp.MustCompile(`^[\w.:\[\]-]+$`)

// readVisibility applies the keys that hide, each with prefix before it. What
// it cannot read hides too.
func readVisibility(file string, keys *tree.Node, prefix string) (visibility, []Problem) {
	for _, key := range []string{prefix + "draft", prefix + "unlisted"} {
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
