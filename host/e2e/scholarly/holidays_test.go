package scholarly_test

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/caphost/caphost/host/internal/call"
	"github.com/caphost/caphost/host/internal/harness"
	"github.com/caphost/caphost/sdk/holiday"
)

func TestTheDefaultConfigurationFindsEachRegionsHolidays(t *testing.T) {
	t.Parallel()
	config, err := os.ReadFile(filepath.Join(harness.Root(), "plugins.hcl"))
	equal(t, err, nil)
	client := harness.Start(t, string(config), "CAPHOST_ADMIN__LISTEN=127.0.0.1:0", "CAPHOST_PLUGIN__HOLIDAY_CN__SETTINGS__REFRESH_INTERVAL=0s").Client()
	ask := func(code call.Code, region, start, end string) harness.Answer {
		return client.Expect(code, harness.HTTP, holiday.Capability, fmt.Sprintf(`{"region":%q,"start_date":%q,"end_date":%q}`, region, start, end))
	}
	for _, c := range []struct{ region, start, end, want string }{
		{"CN", "2026-10-07", "2026-10-10", "holiday-cn: 10-07 holiday, 10-10 makeup_workday, 3 working"},
		{"US", "2026-07-01", "2026-07-07", "holiday-world: 07-03 observed, 07-04 holiday, 4 working"},
		{"de-by", "2026-01-01", "2026-01-09", "holiday-world: 01-01 holiday, 01-06 holiday, 5 working"},
		{"JP", "2026-05-01", "2026-05-08", "holiday-world: 05-03 holiday, 05-04 holiday, 05-05 holiday, 05-06 observed, 3 working"},
	} {
		answer := ask("", c.region, c.start, c.end)
		var calendar holiday.Calendar
		equal(t, json.Unmarshal(answer.Result, &calendar), nil)
		got := answer.Execution.Provider + ": "
		for _, day := range calendar.Days {
			got += fmt.Sprint(day.Date[5:], " ", day.Kind, ", ")
		}
		equal(t, got+shown(calendar.WorkingDays)+" working", c.want)
	}
	// The library has the first three, but gets days wrong.
	for _, region := range []string{"MX", "NZ", "DE-BE", "KR", "ZZ"} {
		ask(call.NotCovered, region, "2026-01-01", "2026-12-31")
	}
	// Either provider may be the one with the useful reason.
	for region, hint := range map[string]string{"CN": "cover 2007 to", "AU": "AU-VIC"} {
		if answer := ask(call.NotCovered, region, "2040-01-01", "2040-12-31"); !strings.Contains(answer.Message, hint) {
			t.Errorf("%s gives %q", region, answer.Message)
		}
	}
}
