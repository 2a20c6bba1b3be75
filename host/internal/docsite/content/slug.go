package content

import (
	"cmp"
	"path"
	"slices"
	"strings"

	"golang.org/x/text/unicode/norm"
)

func defaultSlug(name string) string {
	if base := stem(path.Base(name)); strings.EqualFold(base, "index") || strings.EqualFold(base, "README") {
		return path.Dir(name)
	}
	return stem(name)
}

// cleanSlug drops outer slashes, and composes the accents that macOS keeps
// apart in file names. The root is "index".
func cleanSlug(slug string) string {
	return cmp.Or(norm.NFC.String(path.Clean("/" + slug)[1:]), "index")
}

// slugs returns the slug of the page at name that has given in its front matter.
// To Docusaurus and Hugo "start" is in the page's folder, and to this endpoint's
// first release it is at the top. So it is at the top while that is free, and inFolder otherwise.
func slugs(name, given string) (slug, inFolder string) {
	inFolder = cleanSlug(path.Join(path.Dir(name), given))
	switch {
	case given == "":
		slug = cleanSlug(defaultSlug(name))
	case path.IsAbs(given):
		slug = cleanSlug(given)
	case strings.HasPrefix(given, "./") || strings.HasPrefix(given, "../"):
		slug = inFolder
	default:
		return cleanSlug(given), inFolder
	}
	return slug, slug
}

// contested returns the slugs that pages of different folders claim, in one locale and on one host.
func contested(pages []*Tutorial) map[string]bool {
	found, claims := map[string]bool{}, map[groupKey][]*Tutorial{}
	for _, t := range pages {
		key := groupKey{t.Locale, t.Slug}
		found[t.Slug] = found[t.Slug] || slices.ContainsFunc(claims[key], func(o *Tutorial) bool {
			return o.inFolder.Slug != t.inFolder.Slug && o.visible.meets(t.visible)
		})
		claims[key] = append(claims[key], t)
	}
	return found
}

// reportSharedSlugs names the pages that another keeps from being served.
func (l *loader) reportSharedSlugs() {
	moved, bySlug := contested(l.tutorials), map[groupKey][]*Tutorial{}
	for _, t := range l.tutorials {
		if moved[t.Slug] {
			t = t.inFolder
		}
		key := groupKey{t.Locale, t.Slug}
		if i := slices.IndexFunc(bySlug[key], func(o *Tutorial) bool { return o.visible.meets(t.visible) }); i >= 0 {
			l.report(Unreachable, t.file, "%s and %s both have the slug %q; the first is served, so give one another", bySlug[key][i].file, t.file, t.Slug)
		}
		bySlug[key] = append(bySlug[key], t)
	}
}
