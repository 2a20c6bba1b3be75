// Package search ranks pages, operations and tools in Chinese and English for a
// question, by BM25 over stems and pairs of characters. It needs no dictionary.
package search

import (
	"cmp"
	"math"
	"slices"
	"strings"
	"unicode/utf8"
)

// Document is something to find. A match counts most in Title and least in
// Body, from which snippets are taken.
type Document struct {
	// A document's length is judged among those of its Kind. Beside a thousand
	// short operations, no page would otherwise be found by its text.
	Kind                  string
	Title, Keywords, Body string
}

// Index is immutable, and safe for concurrent use.
type Index struct {
	docs     []Document
	postings map[string][]posting
}

type posting struct {
	doc    int32
	offset int32 // of the first match in Body, or -1
	weight float32
}

// BM25's customary constants: how soon repeats stop counting, and how much a
// field's length counts against it.
const saturation, lengthBias = 1.2, 0.75

var fieldWeights = [...]float64{4, 2, 1}

func (d Document) fields() [3]string { return [...]string{d.Title, d.Keywords, d.Body} }

// New indexes docs.
func New(docs []Document) *Index {
	counts, lengths := map[string]int{}, map[string][3]int{}
	for _, d := range docs {
		sums := lengths[d.Kind]
		for f, text := range d.fields() {
			sums[f] += len(text)
		}
		counts[d.Kind], lengths[d.Kind] = counts[d.Kind]+1, sums
	}
	lists, byWord := map[string]*[]posting{}, map[string]*[]posting{} // Each word is stemmed once.
	for i, d := range docs {
		for f, text := range d.fields() {
			average := float64(lengths[d.Kind][f]) / float64(counts[d.Kind])
			weight := float32(fieldWeights[f] / (1 - lengthBias + lengthBias*float64(len(text))/average))
			eachWord(text, func(word []byte, offset int) {
				list := byWord[string(word)]
				if list == nil {
					term := stem(string(word))
					list = cmp.Or(lists[term], new([]posting))
					lists[term], byWord[string(word)] = list, list
				}
				if n := len(*list); n == 0 || (*list)[n-1].doc != int32(i) {
					*list = append(*list, posting{doc: int32(i), offset: -1})
				}
				p := &(*list)[len(*list)-1]
				p.weight += weight
				if f == len(fieldWeights)-1 && p.offset < 0 {
					p.offset = int32(offset)
				}
			})
		}
	}
	x := &Index{docs: docs, postings: make(map[string][]posting, len(lists))}
	for term, list := range lists {
		x.postings[term] = *list
	}
	return x
}

// Hit is a document that matches.
type Hit struct {
	Doc int // its place in the slice given to New

	score  float64
	rarity float64 // of the term at offset
	offset int
}

// stopWeight is enough for a stop word to tell "turn on" from "turn off".
const stopWeight = 0.1

// Find returns the documents that share a term with query's subject, best first.
func (x *Index) Find(query string) []Hit { return x.FindAmong(query, func(int) bool { return true }) }

// FindAmong is Find among some of the documents. The words of the others do not make a term common.
func (x *Index) FindAmong(query string, among func(doc int) bool) []Hit {
	hits, searched, total := make([]Hit, len(x.docs)), make([]bool, len(x.docs)), 0.0
	for i := range searched {
		if searched[i] = among(i); searched[i] {
			total++
		}
	}
	subject, stop := queryTerms(query)
	for i, term := range slices.Concat(subject, stop) {
		list, holders, isStop := x.postings[term], 0.0, i >= len(subject)
		for _, p := range list {
			if searched[p.doc] {
				holders++
			}
		}
		rarity := math.Log(1 + (total-holders+0.5)/(holders+0.5))
		if isStop {
			rarity *= stopWeight
		} else if r, size := utf8.DecodeRuneInString(term); size == len(term) && isIdeograph(r) {
			rarity /= 3 // Most words are two characters; one alone says little.
		}
		for _, p := range list {
			h, weight := &hits[p.doc], float64(p.weight)
			if !searched[p.doc] || isStop && h.score == 0 {
				continue
			}
			h.Doc, h.score = int(p.doc), h.score+rarity*weight/(weight+saturation)
			if p.offset >= 0 && rarity > h.rarity && !isStop {
				h.rarity, h.offset = rarity, int(p.offset)
			}
		}
	}
	hits = slices.DeleteFunc(hits, func(h Hit) bool { return h.score == 0 })
	slices.SortFunc(hits, func(a, b Hit) int { return cmp.Or(cmp.Compare(b.score, a.score), a.Doc-b.Doc) })
	return hits
}

// Snippet returns a line's worth of the body, around the rarest term matched.
func (x *Index) Snippet(h Hit) string {
	const before, after = 80, 220
	body := x.docs[h.Doc].Body
	start, end := max(0, h.offset-before), min(len(body), h.offset+after)
	if i := strings.LastIndexByte(body[start:h.offset], '\n'); i >= 0 {
		start += i + 1
	}
	snippet := strings.Join(strings.Fields(strings.ToValidUTF8(body[start:end], "")), " ")
	if start > 0 && body[start-1] != '\n' {
		snippet = "…" + snippet
	}
	if end < len(body) {
		snippet += "…"
	}
	return snippet
}
