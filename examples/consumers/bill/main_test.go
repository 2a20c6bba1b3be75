package main

import (
	"fmt"
	"strings"
	"testing"
)

func TestAnEventDeliveredTwiceIsBilledOnce(t *testing.T) {
	b := newBill()
	for _, id := range []string{"a", "b", "a"} {
		if err := b.add(fmt.Appendf(nil, `{"id":%q,"data":{"tenant":"acme","execution":{"usage":{"units":3}}}}`, id)); err != nil {
			t.Fatal(err)
		}
	}
	var got strings.Builder
	b.print(&got, 5)
	if want := "tenant,calls,units,cents\nacme,2,6,30\n"; got.String() != want {
		t.Errorf("got %q, want %q", got.String(), want)
	}
}
