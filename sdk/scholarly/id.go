package scholarly

import (
	"cmp"
	"net/url"
	"regexp"
	"strings"
	"sync"
)

// arXivDOI starts the DOI that arXiv registers for each of its papers.
const arXivDOI = "10.48550/arxiv."

// ID names one work. One field is set, except that an arXiv id comes with
// arXiv's own DOI for it.
type ID struct {
	// DOI is bare and in lower case. It may hold any punctuation.
	DOI string
	// ArXiv has no version.
	ArXiv string
	// PMID is all digits.
	PMID string
	// PMCID is "PMC" and digits.
	PMCID string
	// OpenAlex is "W" and digits.
	OpenAlex string
	// S2 is Semantic Scholar's 40 hexadecimal digits.
	S2 string
}

// String spells the id so that a query of it is a look-up.
func (id ID) String() string {
	switch {
	case id.ArXiv != "":
		return "arXiv:" + id.ArXiv
	case id.PMID != "":
		return "PMID:" + id.PMID
	case id.OpenAlex != "":
		return "openalex:" + id.OpenAlex
	}
	return id.DOI + id.PMCID + id.S2
}

// DOIPath returns the DOI escaped for the path of a URL.
func (id ID) DOIPath() string {
	return strings.Replace(url.QueryEscape(id.DOI), "%2F", "/", 1)
}

// Names reports whether w, which may be raw, has this id. It is for a source
// whose look-up is a search, and so may find something else.
func (id ID) Names(w Work) bool {
	doi := cleanDOI(w.DOI)
	has := w.IDs.clean(doi)
	same := func(a, b string) bool { return a != "" && a == b }
	return same(id.DOI, doi) || same(id.ArXiv, has.ArXiv) || same(id.PMID, has.PMID) ||
		same(id.PMCID, has.PMCID) || same(id.OpenAlex, has.OpenAlex) || same(id.S2, has.S2)
}

func lazy(pattern string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(pattern) })
}

var (
	doiPattern = lazy(`^(?:((?:https?://)?(?:dx\.|www\.)?doi\.org/)|doi:? ?)?(10\.\d{4,9}(?:\.\d+)*(?:/|%2f)\S+)$`)
	// An old id may have a subject class, as in math.GT/0309136, which is no part of it.
	arXivPattern = lazy(`^(?:(?:https?://)?(?:www\.|export\.)?arxiv\.org/(?:abs|pdf|html)/|arxiv:? ?)?` +
		`(?:(\d\d(?:0[1-9]|1[0-2])\.\d{4,5})|([a-z-]+)(?:\.[a-z-]+)?(/\d\d(?:0[1-9]|1[0-2])\d{3}))(?:v\d+)?(?:\.pdf)?/?(?:[?#]\S*)?$`)
	pmidPattern  = lazy(`^(?:pmid ?:? ?|(?:https?://)?(?:pubmed\.ncbi\.nlm\.nih\.gov|(?:www\.)?ncbi\.nlm\.nih\.gov/pubmed|(?:www\.)?europepmc\.org/(?:article|abstract)/med)/)0*([1-9]\d{0,9})/?(?:[?#]\S*)?$`)
	pmcidPattern = lazy(`^(?:pmcid ?:? ?(?:pmc)?|pmc:? ?|(?:https?://)?(?:www\.)?` +
		`(?:pmc\.ncbi\.nlm\.nih\.gov/articles|ncbi\.nlm\.nih\.gov/pmc/articles|europepmc\.org/articles?(?:/pmc)?)/(?:pmc)?)([1-9]\d{0,9})(?:\.\d+)?(?:[/?#]\S*)?$`)
	openAlexPattern = lazy(`^(openalex:? ?|(?:https?://)?(?:www\.|api\.)?openalex\.org/(?:works/)?)?w([1-9]\d{0,11})/?(?:[?#]\S*)?$`)
	s2Pattern       = lazy(`^(?:s2:? ?|(?:https?://)?(?:www\.|api\.)?semanticscholar\.org/(?:paper/(?:[^/\s]+/)?)?)?([0-9a-f]{40})/?(?:[?#]\S*)?$`)
)

// ParseID reads text that is meant to be an id: any that a work's DOI or IDs
// can hold, bare or as a URL. Digits alone are a PMID. It returns the zero ID
// for anything else.
func ParseID(text string) ID {
	text = strings.Trim(collapse(text), "<>")
	return cmp.Or(parseID(text), parseID("pmid:"+text), parseID("openalex:"+text))
}

// parseID returns the zero ID unless the whole query is an id, give or take
// the punctuation of a sentence that it was copied from.
func parseID(query string) ID {
	query = strings.TrimRight(strings.ToLower(query), ".,;")
	if m := pmidPattern().FindStringSubmatch(query); m != nil {
		return ID{PMID: m[1]}
	}
	if m := pmcidPattern().FindStringSubmatch(query); m != nil {
		return ID{PMCID: "PMC" + m[1]}
	}
	// W51 and W1935 are things in the sky that people search for.
	if m := openAlexPattern().FindStringSubmatch(query); m != nil && (m[1] != "" || len(m[2]) > 4) {
		return ID{OpenAlex: "W" + m[2]}
	}
	if m := s2Pattern().FindStringSubmatch(query); m != nil {
		return ID{S2: m[1]}
	}
	doi := cleanDOI(query)
	if arXiv := cleanArXiv(strings.TrimPrefix(doi, arXivDOI)) + cleanArXiv(query); arXiv != "" {
		return ID{DOI: arXivDOI + arXiv, ArXiv: arXiv}
	}
	return ID{DOI: doi}
}

func cleanDOI(text string) string {
	m := doiPattern().FindStringSubmatch(strings.ToLower(strings.TrimSpace(text)))
	if m == nil {
		return ""
	}
	doi := m[2]
	if unescaped, err := url.PathUnescape(doi); err == nil && (m[1] != "" || !strings.Contains(doi, "/")) {
		doi = strings.ToLower(unescaped)
	}
	if _, suffix, _ := strings.Cut(doi, "/"); !strings.ContainsFunc(suffix, isAlphanumeric) {
		return ""
	}
	return doi
}

func cleanArXiv(text string) string {
	m := arXivPattern().FindStringSubmatch(strings.ToLower(strings.TrimSpace(text)))
	if m == nil {
		return ""
	}
	return m[1] + m[2] + m[3]
}

// tail returns what follows the last slash of an id that may be a URL.
func tail(id string) string {
	id = strings.TrimRight(strings.TrimSpace(id), "/")
	return id[strings.LastIndexByte(id, '/')+1:]
}

func (ids IDs) clean(doi string) IDs {
	if rest, ok := strings.CutPrefix(doi, arXivDOI); ok && ids.ArXiv == "" {
		ids.ArXiv = rest
	}
	if ids.PMCID = strings.TrimPrefix(strings.ToUpper(tail(ids.PMCID)), "PMC"); ids.PMCID != "" {
		ids.PMCID = "PMC" + ids.PMCID
	}
	return IDs{cleanArXiv(ids.ArXiv), tail(ids.PMID), ids.PMCID, tail(ids.OpenAlex), tail(ids.S2)}
}
