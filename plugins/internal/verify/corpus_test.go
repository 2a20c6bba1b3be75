package verify

import (
	"context"
	"crypto/sha256"
	"fmt"
	"math"
	"os"
	"regexp"
	"strconv"
	"strings"
	"testing"

	st "github.com/caphost/caphost/plugins/internal/sourcetest"
	"github.com/caphost/caphost/sdk/scholarly"
)

var recordPattern = regexp.MustCompile(`^COL title VAL (.*) COL authors VAL (.*) COL venue VAL .* COL year VAL (\d*)`)

func readRecord(t *testing.T, text string) (ref Reference) {
	m := recordPattern.FindStringSubmatch(text)
	if m == nil {
		t.Fatalf("%q is no record", text)
	}
	for name := range strings.SplitSeq(m[2], ",") {
		if name = strings.TrimSpace(name); name != "" {
			ref.Authors = append(ref.Authors, name)
		}
	}
	ref.Title = m[1]
	ref.Year, _ = strconv.Atoi(m[3])
	return ref
}

type score struct{ right, wrong, missed float64 }

func (s *score) add(said, is bool) {
	switch {
	case said && is:
		s.right++
	case said:
		s.wrong++
	case is:
		s.missed++
	}
}

func (s score) f1() float64 { return 2 * s.right / (2*s.right + s.wrong + s.missed) }

func (s score) String() string {
	return fmt.Sprintf("with precision %.3f, recall %.3f, F1 %.3f", s.right/(s.right+s.wrong), s.right/(s.right+s.missed), s.f1())
}

// Each Google Scholar entry is the reference, and its DBLP record all that the
// source finds. The halves divide by DBLP title, so that no work is in both.
func TestMatchingOnDBLPScholar(t *testing.T) {
	text, err := os.ReadFile(st.Corpus(t, "reference-matching", "dblp-scholar-valid.txt"))
	if err != nil {
		t.Fatal(err)
	}
	type half struct {
		pairs             int
		matched, verified score
	}
	var halves [2]half
	for line := range strings.Lines(string(text)) {
		parts := strings.Split(strings.TrimSpace(line), "\t")
		record, ref, same := readRecord(t, parts[0]), readRecord(t, parts[1]), parts[2] == "1"
		h := &halves[sha256.Sum256([]byte(record.Title))[0]%2]
		work := scholarly.Work{Title: record.Title, Authors: record.Authors, Year: record.Year}
		var result Result // An entry with no title is refused, and so matches nothing.
		if report, err := run(t.Context(), Arguments{References: []Reference{ref}}, []string{"dblp"}, func(context.Context, string, scholarly.Arguments) (scholarly.Result, error) {
			return scholarly.Result{Works: []scholarly.Work{work}}, nil
		}); err == nil {
			result = report.Results[0]
		}
		h.pairs++
		h.matched.add(result.Work != nil, same)
		h.verified.add(result.Verdict == Verified, same)
	}
	for i, name := range []string{"tuning", "held-out"} {
		h := halves[i]
		t.Logf("%s half, %d pairs: matched %s; verified %s", name, h.pairs, h.matched, h.verified)
		if f1 := h.matched.f1(); f1 < 0.90 || math.IsNaN(f1) {
			t.Errorf("the F1 of the %s half is below 0.90", name)
		}
	}
}
