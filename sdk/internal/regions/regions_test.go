package regions

import (
	"strings"
	"testing"
)

func TestAdvice(t *testing.T) {
	for text, want := range map[string]string{
		"China": "use CN (China)", "中国": "use CN (China)", "中國": "use CN (China)", " chn ": "use CN (China)",
		"Bavaria": "use DE-BY (Bavaria)", "bayern": "use DE-BY (Bavaria)", "巴伐利亚州": "use DE-BY (Bavaria)", "de_by": "use DE-BY (Bavaria)",
		"Deutschland": "use DE (Germany)", "U.K.": "use GB (United Kingdom)", "USA": "use US (United States)", "ＵＳ": "use US (United States)",
		"the Netherlands": "use NL (Netherlands)", "Cote d'Ivoire": "use CI (Côte d’Ivoire)", "Saint Lucia": "use LC (St. Lucia)",
		"香港": "use HK (Hong Kong SAR China)", "Korea": "use KR (South Korea)", "Quebec": "use CA-QC (Quebec)",
		"NSW": "use AU-NSW (New South Wales)", "US-Texas": "use US-TX (Texas)",
		"Georgia":  "use GE (Georgia) or US-GA (Georgia)",
		"Atlantis": "such as US or DE-BY", "": "such as US or DE-BY", "?!": "such as US or DE-BY", strings.Repeat(" ", 300) + "China": "such as US or DE-BY",
	} {
		if got := Advice([]byte(text)); !strings.HasSuffix(got, want) {
			t.Errorf("%.20q: %s", text, got)
		}
	}
}
