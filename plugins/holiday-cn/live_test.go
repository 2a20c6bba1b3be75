//go:build live

package holidaycn

import (
	"reflect"
	"testing"
)

func TestLive(t *testing.T) {
	source, _ := reflect.TypeFor[settings]().FieldByName("SourceURL")
	r := newRefresher(&new(provider).calendar, source.Tag.Get("default"), t.TempDir())
	r.load(t.Context())
	before := r.calendar.Load()
	if err := r.refresh(t.Context(), 2025); err != nil {
		t.Fatal(err)
	}
	got, want := ask(t, r.calendar.Load(), "2025-01-01", "2025-11-30"), ask(t, before, "2025-01-01", "2025-11-30")
	if !reflect.DeepEqual(got.Days, want.Days) {
		t.Errorf("the data set has %+v, and the table %+v", got.Days, want.Days)
	}
}
