package scholarly_test

import (
	"context"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"unicode"

	"github.com/caphost/caphost/sdk/hosting/testenv"
	"github.com/caphost/caphost/sdk/scholarly"
)

// one is a source that has one work.
type one scholarly.Work

func (one) Name() string { return "one" }

func (o one) Search(context.Context, scholarly.Request) (scholarly.Result, error) {
	return scholarly.Result{Works: []scholarly.Work{scholarly.Work(o)}}, nil
}

func (o one) Lookup(ctx context.Context, r scholarly.Request) (scholarly.Result, error) {
	return o.Search(ctx, r)
}

// awkwardWorks have TeX of every kind, sound and broken, in each field.
func awkwardWorks(t *testing.T) (works []scholarly.Work) {
	random := rand.New(rand.NewPCG(1, 0))
	pieces := strings.Fields(`x x 2 {x} {y} ^ ^ _ ' { } \alpha \frac \sqrt \hat \mathbb \mathrm \text \rm \left( \right) \{ \, \undefined \input \"o {\it \emph{ ` +
		`É Ł Đ ễ ậ ǐ ḥ ʿ α ≤ ² ⁴ & % # ~ \ \\ $ $$ \( \) < [ , and`)
	text := func() string {
		var out strings.Builder
		for range 1 + random.IntN(5) {
			out.WriteString(pieces[random.IntN(len(pieces))] + " "[:random.IntN(2)])
		}
		return out.String()
	}
	types := []scholarly.Type{"article", "book", "chapter", "conference-paper", "thesis", "report", ""}
	for i := range 400 {
		w := one{
			Plain: true, Type: types[i%len(types)], Title: fmt.Sprintf("$%s$ %s $%s$ $%s$", text(), text(), text(), text()), Venue: text(), Series: text(), Pages: text(),
			Publisher: text(), AuthorNames: []scholarly.Person{{Given: text(), Family: text()}}, Editors: []scholarly.Person{{Family: text()}},
		}
		result, err := scholarly.Call(t.Context(), w, arguments{Query: "x", BibTeX: true})
		if err != nil {
			t.Fatal(err)
		}
		works = append(works, result.Works...)
	}
	return works
}

// recordedWorks returns every work that the host makes of a recording.
func recordedWorks(t *testing.T, l library) (works []scholarly.Work) {
	for _, source := range sources {
		for name, u := range uses {
			file, ours := strings.CutPrefix(name, strings.ReplaceAll(source, "-", "")+"/")
			if !ours || u.code != "" {
				continue
			}
			u.bibtex = true
			found, _, _, _ := replayWorks(t, l, source, file, u)
			works = append(works, found...)
		}
	}
	for name := range recordedLists {
		found, _, _ := replayList(t, l, name)
		works = append(works, found...)
	}
	return works
}

func everyEntryCompiles(t *testing.T, l library) {
	latex, bibtex := testenv.Program(t, "pdflatex"), testenv.Program(t, "bibtex")
	recorded := recordedWorks(t, l)
	works := append(awkwardWorks(t), recorded...)
	t.Logf("%d entries, of which %d are from recordings", len(works), len(recorded))
	var bib strings.Builder
	for i, w := range works { // A key is unique only within its page.
		bib.WriteString(strings.Replace(w.BibTeX, ",\n", fmt.Sprintf("-%d,\n", i), 1) + "\n")
	}
	// A document brings its own fonts for other scripts. Nothing else is declared for it.
	foreign := map[string]bool{}
	for _, r := range bib.String() {
		if unicode.In(r, unicode.Han, unicode.Hiragana, unicode.Katakana, unicode.Hangul, unicode.Cyrillic, unicode.Arabic) || r >= 0x3000 && r <= 0x30FF || r >= 0xFF00 && r <= 0xFFEF {
			foreign[fmt.Sprintf("\\DeclareUnicodeCharacter{%04X}{?}\n", r)] = true
		}
	}
	dir := t.TempDir()
	write(t, filepath.Join(dir, "works.bib"), bib.String())
	write(t, filepath.Join(dir, "paper.aux"), "\\citation{*}\n\\bibdata{works}\n\\bibstyle{plain}\n")
	write(t, filepath.Join(dir, "paper.tex"), "\\documentclass{article}\\usepackage[T1]{fontenc}\\usepackage{amsmath,amssymb}\n"+
		strings.Join(slices.Sorted(maps.Keys(foreign)), "")+"\\begin{document}\\bibliography{works}\\end{document}\n")
	for _, command := range [][]string{{bibtex, "paper"}, {latex, "-interaction=nonstopmode", "-no-shell-escape", "-draftmode", "paper"}} {
		cmd := exec.CommandContext(t.Context(), command[0], command[1:]...)
		cmd.Dir, cmd.Env = dir, append(os.Environ(), "TEXMFVAR="+dir)
		if out, err := cmd.CombinedOutput(); err != nil {
			faults := regexp.MustCompile(`(?m)^(!|.*---line|Too many|Name \d|Warning--.*brace).*(\n.*){0,8}`).FindAllString(string(out), 30)
			t.Fatalf("%s: %v\n%s\n%s", command[0], err, strings.Join(faults, "\n"), out[max(0, len(out)-500):])
		}
	}
	typeset, _ := os.ReadFile(filepath.Join(dir, "paper.aux"))
	equal(t, strings.Count(string(typeset), `\bibcite{`), len(works))
}
