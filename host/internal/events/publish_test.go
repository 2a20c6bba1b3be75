package events_test

import (
	"testing"

	"github.com/caphost/caphost/host/internal/harness/must"
)

func TestMessagesAreMarkedAsStructuredCloudEvents(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	bus, _ := s.run(s.Options)
	s.call(1)
	s.eachCountsOnce()
	stream := must.Get(inProcess{bus}.connect(t).Stream(t.Context(), streamName))
	for _, sequence := range []uint64{1, 2} {
		if m := must.Get(stream.GetMsg(t.Context(), sequence)); m.Header.Get("Content-Type") != "application/cloudevents+json" {
			t.Errorf("%s has the headers %v", m.Subject, m.Header)
		}
	}
}
