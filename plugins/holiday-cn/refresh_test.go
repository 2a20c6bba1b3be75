package holidaycn

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/caphost/caphost/sdk"
	"github.com/caphost/caphost/sdk/holiday"
	"github.com/caphost/caphost/sdk/hosting/testenv"
	"github.com/caphost/caphost/sdk/sdktest"
)

// file writes an invented notice in the data set's format. A date that begins
// with "+" is worked.
func file(year, papers int, dates ...string) string {
	var days []string
	for _, date := range dates {
		date, worked := strings.CutPrefix(date, "+")
		days = append(days, fmt.Sprintf(`{"name":"元旦","date":%q,"isOffDay":%t}`, date, !worked))
	}
	addresses := strings.TrimSuffix(strings.Repeat(`"https://example.org/notice",`, papers), ",")
	return fmt.Sprintf(`{"year":%d,"papers":[%s],"days":[%s]}`, year, addresses, strings.Join(days, ","))
}

var file2028 = file(2028, 1, append(statutoryDates(2028), "2027-12-31", "+2027-12-26", "2028-10-04")...)

// source serves whatever body holds as the file of 2028.
type source struct {
	url      string
	body     atomic.Value
	requests atomic.Int32
}

func newSource(t *testing.T, body string) *source {
	s := new(source)
	s.body.Store(body)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path != "/2028.json" {
			http.NotFound(w, r)
			return
		}
		s.requests.Add(1)
		_, _ = io.WriteString(w, s.body.Load().(string))
	}))
	t.Cleanup(server.Close)
	s.url = server.URL + "/{year}.json"
	return s
}

// loaded returns a refresher that only the test drives.
func loaded(t *testing.T, url, dir string) *refresher {
	r := newRefresher(new(atomic.Pointer[calendar]), url, dir)
	r.load(t.Context())
	return r
}

func TestAskingForAMissingYearFetchesIt(t *testing.T) {
	s := newSource(t, "\ufeff"+file2028+"\r\n")
	p := sdktest.Start(t, Plugin(), sdktest.Settings(map[string]any{"source_url": s.url}))
	var got holiday.Calendar
	for _, q := range []holiday.Query{query("2026-01-01", "2026-12-31"), query("2006-12-01", "2007-01-01")} {
		if err := p.Call(holiday.Capability, q, &got); err != nil || s.requests.Load() != 0 {
			t.Fatalf("starting and asking for %v gave %v and made %d requests", q, err, s.requests.Load())
		}
	}
	testenv.Eventually(t, func() error { return p.Call(holiday.Capability, query("2028-10-03", "2028-10-04"), &got) })
	if len(got.Days) != 2 || !*got.Days[0].Statutory || *got.Days[1].Statutory {
		t.Errorf("got %+v, want a statutory day and a swapped one", got.Days)
	}
	var december holiday.Calendar
	if err := p.Call(holiday.Capability, query("2027-12-26", "2027-12-31"), &december); err != nil || december.Provisional || len(december.Days) != 2 {
		t.Errorf("the December before is %+v, %v; want it settled, with two days", december, err)
	}
}

func TestCallersCannotFloodTheSource(t *testing.T) {
	s := newSource(t, file(2028, 0))
	r := loaded(t, s.url, t.TempDir())
	ctx, stop := context.WithCancel(t.Context())
	done := make(chan struct{})
	go func() { r.run(ctx, 24*time.Hour); close(done) }()
	for range 10 {
		r.asked <- struct{}{}
	}
	stop()
	<-done
	if n := s.requests.Load(); n != 1 {
		t.Errorf("ten questions made %d requests, want 1", n)
	}
}

func TestTheIntervalBringsAmendments(t *testing.T) {
	s, p := newSource(t, file2028), new(provider)
	dir, _ := os.MkdirTemp("", "holiday-cn") // The refresh may still be writing when the test ends.
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	if _, err := p.configure(t.Context(), sdk.Setup{StateDir: dir}, settings{s.url, sdk.Duration(20 * time.Millisecond)}); err != nil {
		t.Fatal(err)
	}
	for papers := 1; papers <= 2; papers++ {
		s.body.Store(file(2028, papers, statutoryDates(2028)...))
		testenv.Eventually(t, func() error {
			if n := p.calendar.Load().notices[2028]; n == nil || len(n.papers) != papers {
				return fmt.Errorf("the notice of 2028 is %v", n)
			}
			return nil
		})
	}
}

func TestBadFilesNeverReplaceData(t *testing.T) {
	s, dir := newSource(t, file2028), t.TempDir()
	r := loaded(t, s.url, dir)
	if err := r.refresh(t.Context(), 2028); err != nil {
		t.Fatal(err)
	}
	good := r.calendar.Load().days
	for why, body := range map[string]string{
		"no body":             "",
		"the placeholder":     file(2028, 0),
		"a web page":          "<html>Sign in</html>",
		"cut off":             file2028[:len(file2028)/2],
		"most days lost":      file(2028, 1, "2028-01-01"),
		"no notice":           file(2028, 0, statutoryDates(2028)...),
		"another year":        file(2029, 1, statutoryDates(2029)...),
		"an impossible date":  strings.Replace(file2028, "2028-10-04", "2028-02-30", 1),
		"a date out of reach": strings.Replace(file2028, "2028-10-04", "2027-10-04", 1),
		"a date twice":        strings.Replace(file2028, "2028-10-04", "2028-10-03", 1),
		"a renamed field":     strings.ReplaceAll(file2028, "isOffDay", "off"),
		"too large":           file2028 + strings.Repeat(" ", maxFile),
	} {
		s.body.Store(body)
		if err := r.refresh(t.Context(), 2028); err == nil || errors.Is(err, errUnannounced) {
			t.Errorf("%s gave %v, want an error to log", why, err)
		}
		if !reflect.DeepEqual(r.calendar.Load().days, good) || !reflect.DeepEqual(loaded(t, s.url, dir).calendar.Load().days, good) {
			t.Fatalf("%s replaced the data in memory or on disk", why)
		}
	}
}

func TestAnEmptyFileMeansUnannounced(t *testing.T) {
	r := loaded(t, newSource(t, file(2028, 0)).url, t.TempDir())
	for _, year := range []int{2028, 2029} {
		if err := r.refresh(t.Context(), year); !errors.Is(err, errUnannounced) || r.calendar.Load().notices[year] != nil {
			t.Errorf("%d gave %v", year, err)
		}
	}
}

func TestBrokenOrStaleCopiesOnDiskAreIgnored(t *testing.T) {
	dir := t.TempDir()
	beforeTheAmendment := file(2019, 1, append(statutoryDates(2019), "2019-02-04", "2019-02-08", "2019-02-09", "2019-10-04", "2019-10-05", "2019-10-06")...)
	for name, text := range map[string]string{"2019.json": beforeTheAmendment, "2026.json": "{", "new-1": "x"} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	if !reflect.DeepEqual(loaded(t, "", dir).calendar.Load().days, newCalendar(builtIn()).days) {
		t.Error("a copy on disk displaced the built-in table")
	}
}

func TestStatutoryIsLeftOutWhereItCannotBeKnown(t *testing.T) {
	for year, text := range map[int]string{
		2028: file(2028, 1, statutoryDates(2028)[1:]...), // The regulation must have changed.
		2041: file(2041, 1, "2041-01-01"),                // Its festivals are not in the table.
	} {
		n, err := readFile(year, []byte(text), nil)
		if err != nil || n.days[0].Statutory != nil {
			t.Errorf("%d gave %+v, %v", year, n, err)
		}
	}
}

func TestSettingsAreChecked(t *testing.T) {
	for field, s := range map[string]settings{
		"source_url":       {SourceURL: "http://127.0.0.1/2028.json"},
		"refresh_interval": {SourceURL: "http://127.0.0.1/{year}.json", RefreshInterval: -1},
	} {
		_, err := new(provider).configure(t.Context(), sdk.Setup{}, s)
		if e, ok := errors.AsType[*sdk.Error](err); !ok || e.Field != field {
			t.Errorf("%+v gave %v, want a fault in %s", s, err, field)
		}
	}
}
