package audit

import (
	"context"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/caphost/caphost/host/internal/call"
)

// log is a chain in memory, which a test can edit as an intruder would a table.
type log struct {
	Store
	links []Link
	ends  Ends
}

func (l *log) Chain(_ context.Context, visit func(Link) error) (Ends, error) {
	for _, link := range l.links {
		if err := visit(link); err != nil {
			return l.ends, err
		}
	}
	return l.ends, nil
}

func newLog() *log {
	l := &log{}
	for _, id := range []string{"req_1", "req_2", "req_3", "req_4"} {
		e := Entry{RequestID: id, Tenant: "ab", Transport: "c", Time: call.Time(time.UnixMilli(1))}
		l.ends.Head = l.ends.Head.Next(&e)
		l.links = append(l.links, Link{l.ends.Head, e})
	}
	return l
}

func TestVerifyNamesWhatWasChanged(t *testing.T) {
	for _, c := range []struct {
		want   string
		change func(*log)
	}{
		{"", func(*log) {}},
		{"", func(l *log) { l.ends.Anchor, l.links = l.links[1].Mark, l.links[2:] }},
		{"entry 1 was removed", func(l *log) { l.links = l.links[1:] }},
		{"entry 2 was removed", func(l *log) { l.links = slices.Delete(l.links, 1, 2) }},
		{"its end was removed", func(l *log) { l.links = l.links[:3] }},
		{"its end was removed", func(l *log) { l.links = nil }},
		{`entry 1 (request "req_1") was edited`, func(l *log) { l.links[0].Tenant, l.links[0].Transport = "a", "bc" }},
		{`entry 3 (request "req_3") was edited`, func(l *log) { // Entry 2 is edited, with a hash to match.
			l.links[1].Units = 9
			l.links[1].Mark = l.links[0].Next(&l.links[1].Entry)
		}},
	} {
		l := newLog()
		c.change(l)
		if _, err := Verify(t.Context(), l); (err == nil) != (c.want == "") || err != nil && !strings.Contains(err.Error(), c.want) {
			t.Errorf("got %v, want %q", err, c.want)
		}
	}
}

func TestHashCoversEveryField(t *testing.T) {
	for _, field := range reflect.VisibleFields(reflect.TypeFor[Entry]()) {
		l := newLog()
		switch value := reflect.ValueOf(&l.links[2].Entry).Elem().FieldByIndex(field.Index); value.Kind() {
		case reflect.String:
			value.SetString("edited")
		case reflect.Int64:
			value.SetInt(7)
		case reflect.Bool:
			value.SetBool(true)
		case reflect.Slice:
			value.SetBytes([]byte("{}"))
		default:
			if field.Anonymous { // Its fields come next.
				continue
			}
			value.SetZero()
		}
		if _, err := Verify(t.Context(), l); err == nil {
			t.Errorf("an edit of %s went unseen", field.Name)
		}
	}
}
