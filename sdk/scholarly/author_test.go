package scholarly

import "testing"

func TestAListOfAuthorsIsToldFromOneName(t *testing.T) {
	for want, texts := range map[bool][]string{
		true:  {"Berg O, Li W", "Berg O，Li W", "Ola Berg; Wei Li", "Ola Berg, Wei Li, Ana Ruiz", "Ola Berg, Wei Li and Ana Ruiz"},
		false: {"Berg, Ola;", "Ola; Berg", "Ruiz Vega, Ana María", "King, Jr., Martin Luther", "Sea and Shore Committee", "Tide Group; North Office"},
	} {
		for _, text := range texts {
			if isByline(text) != want {
				t.Errorf("%q as a list: want %t", text, want)
			}
		}
	}
}
