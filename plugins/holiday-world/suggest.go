package holidayworld

import (
	"maps"
	"slices"
	"strings"

	"github.com/caphost/caphost/sdk"
)

// mistaken has what people write for a country's code: the EU's own codes,
// codes that were withdrawn, and those of languages.
var mistaken = map[string]string{
	"UK": "GB for the United Kingdom, or UA for Ukraine", "EL": "GR for Greece", "EN": "GB-ENG for England",
	"FX": "FR for France", "TP": "TL for Timor-Leste", "ZR": "CD for the DR Congo", "BU": "MM for Myanmar",
	"CS": "CZ for Czechia, or RS for Serbia", "DA": "DK for Denmark", "JA": "JP for Japan", "KO": "KR for South Korea",
	"SP": "ES for Spain, or BR-SP for São Paulo", "ZH": "CN for China, or CH-ZH for Zürich",
}

// unknownRegion suggests a code in place of one that has the right form. A name
// such as "Bavaria" never gets this far: the host refuses it, with a suggestion too.
func unknownRegion(code string) error {
	countries, _ := index()
	country, part, _ := strings.Cut(code, "-")
	switch {
	case code == "CN":
		return sdk.NotCovered("CN is left to the provider holiday-cn")
	case country == "UK" && countries["GB"]().regions["GB-"+part] != nil:
		return sdk.NotCovered("there is no region %s; use GB-%s", code, part)
	case mistaken[country] != "" && countries[part] != nil: // A locale, such as en-US.
		return sdk.NotCovered("there is no region %s; use %s for that country", code, part)
	case mistaken[country] != "":
		return sdk.NotCovered("there is no region %s; use %s", code, mistaken[country])
	case code == "CN-HK" || code == "CN-MO" || code == "CN-TW":
		return sdk.NotCovered("there is no calendar for %s; use %s", code, part)
	case country == "CN":
		return sdk.NotCovered("there is no calendar for %s; use CN", code)
	case countries[country] != nil:
		return sdk.NotCovered("there is no calendar for %s; use %s", code, strings.Join(slices.Sorted(maps.Keys(countries[country]().regions)), ", "))
	}
	var whole []string
	for line := range strings.Lines(table) {
		if rest, ok := strings.CutPrefix(line, "part\t"); ok && strings.HasPrefix(rest[2:], "-"+code+"\t") {
			whole = append(whole, rest[:len("US-")+len(code)])
		}
	}
	if whole != nil {
		return sdk.NotCovered("there is no country %s; for a subdivision, use %s", code, strings.Join(whole, " or "))
	}
	return sdk.NotCovered("there is no region %s; use an ISO 3166 code such as US or DE-BY", code)
}
