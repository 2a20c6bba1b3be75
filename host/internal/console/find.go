package console

import (
	"errors"
	"maps"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"golang.org/x/text/unicode/norm"

	"github.com/caphost/caphost/host/internal/access"
	"github.com/caphost/caphost/host/internal/call"
)

// secretPattern finds most of a key, of one of the host's tokens, or of a JWT.
var secretPattern = regexp.MustCompile(`(?i:zs[a-z]_[a-z0-9]{16,})|eyJ[\w-]{10,}\.eyJ`)

// callIDPattern finds a call's id in a reply or a line of a log.
var callIDPattern = regexp.MustCompile(`\b(?:` + string(call.RequestID) + `|` + string(call.ExecutionID) + `)[0-9a-v]{24}\b`)

var errSecret = refusal{http.StatusBadRequest, "That is a secret",
	"It looks like a key or a token, so it was not used, and is in no address. Only a whole key can be searched for, and finds its row under Keys."}

// find takes every form that searches or filters, and leads to the address of
// what was asked for. They are posted, so that a pasted secret gets into no
// address, and from there into a browser's history or a proxy's log.
func (c *console) find(v *visit) (view, error) {
	to, _ := url.Parse(localPath(v.URL.Query().Get("in"))) // localPath has parsed it.
	query := to.Query()
	for _, name := range slices.Sorted(maps.Keys(v.PostForm)) {
		typed := strings.TrimSpace(v.PostForm.Get(name))
		if secret := secretPattern.FindString(typed); secret != "" {
			return c.guard(func(v *visit) (view, error) { return c.findKey(v, secret) })(v)
		} else if id := callIDPattern.FindString(typed); name == "id" && id != "" {
			query.Set(name, id)
		} else if typed != "" {
			query.Set(name, typed)
		}
	}
	to.RawQuery = query.Encode()
	return v.redirect(to.String())
}

func (c *console) findKey(v *visit, secret string) (view, error) {
	key, err := c.Store.KeyByHash(v.Context(), hash(secret))
	if errors.Is(err, access.ErrNoKey) {
		return view{}, errSecret
	} else if err != nil {
		return view{}, err
	}
	return v.redirect(link("/keys", "q", key.ID))
}

// withoutSecrets leads away from an address with a secret in it, which no link or form may repeat.
func withoutSecrets(p page) page {
	return func(v *visit) (view, error) {
		switch {
		case v.Method != http.MethodGet:
		case secretPattern.MatchString(v.URL.Path):
			return v.redirect("/")
		case secretPattern.MatchString(v.URL.RawQuery):
			return v.redirect(localPath(v.URL.EscapedPath()))
		}
		return p(v)
	}
}

// unwrapped removes what comes along when an id or a name is copied from JSON, a log or a message.
func unwrapped(text string) string {
	return strings.TrimFunc(text, func(r rune) bool {
		return unicode.In(r, unicode.White_Space, unicode.Quotation_Mark, unicode.Cf) || strings.ContainsRune("`\\,;", r)
	})
}

// search is what was typed into a list's search field.
type search struct {
	Typed string
	words []string
}

func (v *visit) search() search {
	const longest = 400 // bytes, which hold any key's name
	typed := strings.Map(func(r rune) rune {
		if unicode.IsControl(r) {
			return ' '
		}
		return r
	}, v.Form.Get("q"))
	s := search{Typed: strings.TrimSpace(strings.ToValidUTF8(typed[:min(len(typed), longest)], ""))}
	for word := range strings.FieldsSeq(s.Typed) {
		if word = unwrapped(word); word != "" {
			s.words = append(s.words, word)
		}
	}
	return s
}

// matches reports whether each word is in one of the texts, whatever its letter case and width.
func (s search) matches(texts ...string) bool {
	if s.words == nil {
		return true
	}
	fold := func(text string) string { return strings.ToLower(norm.NFKC.String(text)) }
	all := fold(strings.Join(texts, "\n"))
	return !slices.ContainsFunc(s.words, func(word string) bool { return !strings.Contains(all, fold(word)) })
}
