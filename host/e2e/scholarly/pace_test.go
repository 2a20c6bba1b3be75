package scholarly_test

import (
	"fmt"
	"maps"
	"net/http"
	"slices"
	"sync"
	"testing"
	"time"
)

// pace is what a source allows. Zero at once is no limit.
type pace struct {
	source, settings string
	requests         int
	per              time.Duration
	atOnce           int
}

var paces = map[string]pace{
	"crossref":        {"crossref", "", 1, time.Second, 1},
	"crossref-polite": {"crossref", fmt.Sprintf("contact_email = %q", contact), 3, time.Second, 3},
	// A call for citations makes two requests to OpenAlex or Europe PMC, so these are half of what they allow.
	"openalex-keyed": {"openalex", credentials["openalex"], 15, time.Second, 0},
	"openalex":       {"openalex", "", 5, time.Second, 0},
	"arxiv":          {"arxiv", "", 1, 3 * time.Second, 1},
	"s2-keyed":       {"semantic-scholar", credentials["semantic-scholar"], 1, time.Second, 0},
	"pubmed":         {"pubmed", "", 3, time.Second, 0},
	"pubmed-keyed":   {"pubmed", credentials["pubmed"], 10, time.Second, 0},
	"europe-pmc":     {"europe-pmc", "", 250 / 20, time.Minute / 20, 0},
}

func TestFiftyCallersNeverExceedASourcesPace(t *testing.T) {
	t.Parallel()
	standIns, config := map[string]*standIn{}, ""
	for label, p := range paces {
		standIns[label] = newStandIn(t, p.source)
		// The limits are the plugins' own. Callers wait long enough to span a period.
		config += standIns[label].block(label, `max_wait = "5s"`, p.settings)
	}
	h := start(t, config)
	atOnce(t, slices.Collect(maps.Keys(paces)), func(t *testing.T, label string) {
		// A busy machine can hold one request up until the next is due. That
		// does not happen three times running, as a wrong limit would.
		var err error
		for round := range 3 {
			if err = crowd(t, h, label, standIns[label], round); err == nil {
				return
			}
			t.Log(err)
		}
		t.Error(err)
	})
}

// crowd makes 50 different calls at once, and judges what the source saw.
func crowd(t *testing.T, h host, label string, s *standIn, round int) error {
	p := paces[label]
	var mu sync.Mutex
	var arrivals []time.Time
	var open, most int
	s.serve(func(w http.ResponseWriter, r *http.Request) {
		mu.Lock()
		arrivals, open = append(arrivals, time.Now()), open+1
		most = max(most, open)
		slow := len(arrivals) == 1
		mu.Unlock()
		if slow { // One slow reply must not let others overlap it, or bunch up after it.
			time.Sleep(p.per + p.per/4)
		}
		mu.Lock()
		open--
		mu.Unlock()
		page(p.source, paper{1, "Tides", "10.5555/a"})(w, r)
	})
	var wg sync.WaitGroup
	for caller := range 50 {
		wg.Go(func() {
			r := h.search(t, label, arguments{Query: fmt.Sprint("tides ", round, caller)})
			if r.Code != "" && (r.Code != "provider_busy" || r.RetryAfterSeconds < 1) {
				t.Errorf("a caller got %s", r)
			}
		})
	}
	wg.Wait()

	mu.Lock()
	defer mu.Unlock()
	if len(arrivals) <= p.requests {
		return fmt.Errorf("%d requests are too few to show a pace", len(arrivals))
	}
	if p.atOnce > 0 && most > p.atOnce {
		t.Errorf("the source had %d requests at once, and allows %d", most, p.atOnce)
	}
	for i, last := range arrivals[p.requests:] {
		if span := last.Sub(arrivals[i]); span < p.per {
			return fmt.Errorf("the source saw %d requests in %v, and allows %d in %v", p.requests+1, span, p.requests, p.per)
		}
	}
	return nil
}
