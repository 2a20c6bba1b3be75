package search_test

import (
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"pgregory.net/rapid"

	"github.com/caphost/caphost/host/internal/search"
)

func TestFind(t *testing.T) {
	index := search.New([]search.Document{
		{Title: "Billing", Body: "How do I pay? " + strings.Repeat("Filler. ", 50) + "\nA failed payment is retried twice.\n" + strings.Repeat("More. ", 50)},
		{Title: "Retries", Body: "Send the same id again."},
		{Title: "密钥管理", Keywords: "revokeApiKey", Body: "吊销后立即失效。"},
		{Title: "管道", Body: "密封的钥匙"},
	})
	for query, want := range map[string]int{"how do I retry?": 1, "failing payments": 0, "怎么吊销密钥": 2, "revoking keys": 2, "ＡＰＩ": 2, "封": 3} {
		if hits := index.Find(query); len(hits) == 0 || hits[0].Doc != want {
			t.Errorf("%s finds %v", query, hits)
		}
	}
	if hits := index.Find("zebra ?"); len(hits) != 0 {
		t.Errorf("found %v", hits)
	}
	if got := index.Snippet(index.Find("twice")[0]); !strings.HasPrefix(got, "A failed payment is retried twice. More.") || !strings.HasSuffix(got, "…") {
		t.Errorf("the snippet is %q", got)
	}
}

func TestAPageIsNotOutrankedForBeingLongerThanOperations(t *testing.T) {
	docs := []search.Document{{Kind: "page", Body: "Behind a proxy, readers share a limit. " + strings.Repeat("Filler. ", 500)}, {Body: "Sets a limit."}}
	for range 100 {
		docs = append(docs, search.Document{Body: "Does a thing."})
	}
	if hits := search.New(docs).Find("proxy limit"); len(hits) != 2 || hits[0].Doc != 0 {
		t.Errorf("found %v", hits)
	}
}

func TestAWordIsFoundAndShownWhereverItIs(t *testing.T) {
	filler := rapid.StringMatching(`[a-cİ字文。 \n]{0,300}`)
	rapid.Check(t, func(t *rapid.T) {
		word := rapid.SampledFrom([]string{" Needles ", "密钥"}).Draw(t, "word")
		index := search.New([]search.Document{{Body: filler.Draw(t, "other")}, {Body: filler.Draw(t, "before") + word + filler.Draw(t, "after")}})
		hits := index.Find(word)
		if len(hits) != 1 || hits[0].Doc != 1 {
			t.Fatalf("found %v", hits)
		}
		if got := index.Snippet(hits[0]); !strings.Contains(got, strings.TrimSpace(word)) || !utf8.ValidString(got) {
			t.Fatalf("the snippet is %q", got)
		}
	})
}

func TestNamesAndSmallWords(t *testing.T) {
	index := search.New([]search.Document{
		{Title: "light_turn_on"}, {Title: "light_turn_off"}, {Title: "github_star"}, {Body: "Posts to LinkedIn."}, {Body: "It is off the subject."},
	})
	for query, want := range map[string][]int{"turn the light off": {1, 0}, "turn on": {0, 1}, "GitHub": {2}, "linkedin": {3}, "linked": {3}, "off": {1, 4}} {
		var got []int
		for _, hit := range index.Find(query) {
			got = append(got, hit.Doc)
		}
		if !slices.Equal(got, want) {
			t.Errorf("%s finds %v, want %v", query, got, want)
		}
	}
}

func TestWhatIsNotSearchedDoesNotShowInTheRanking(t *testing.T) {
	index := search.New([]search.Document{{Body: "merger"}, {Body: "salary"}, {Body: "merger"}, {Body: "merger"}})
	if hits := index.FindAmong("merger salary", func(doc int) bool { return doc < 2 }); len(hits) != 2 || hits[0].Doc != 0 {
		t.Errorf("found %v", hits)
	}
}

func TestANameInsideAnIdentifierIsFound(t *testing.T) {
	for _, text := range []string{"GitHub", "GitHubApp", "listGitHubRepos", "signInWithGitHub"} {
		if hits := search.New([]search.Document{{Body: "A hub."}, {Body: "Call " + text + "."}}).Find("github"); len(hits) != 1 || hits[0].Doc != 1 {
			t.Errorf("in %s, github finds %v", text, hits)
		}
	}
}
