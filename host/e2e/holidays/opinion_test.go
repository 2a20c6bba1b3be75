package holidays_test

import (
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/caphost/caphost/host/internal/harness"
	"github.com/caphost/caphost/host/internal/harness/must"
	"github.com/caphost/caphost/sdk/hosting/testenv"
)

// mostPopulous is in order.
var mostPopulous = strings.Fields("IN CN US ID PK NG BR BD RU ET MX JP EG PH CD VN IR TR DE TH TZ GB FR ZA IT KE MM CO KR SD")

// With -v, it prints the manual's table and each date on which the two differ.
func TestTheManualSaysHowFarDateHolidaysAgrees(t *testing.T) {
	t.Parallel()
	if _, err := os.Stat("node_modules/date-holidays"); err != nil {
		testenv.Missing(t, "needs npm ci in host/e2e/holidays")
	}
	node := exec.CommandContext(t.Context(), testenv.Program(t, "node"), append([]string{"opinion.js", "2024", "2027"}, mostPopulous...)...)
	node.Env, node.Stderr = append(os.Environ(), "TZ=UTC"), os.Stderr
	out, err := node.Output()
	must.Succeed(t, err)
	opinion := must.Decode[map[string][]string](t, out)

	client := harness.Start(t, bothProviders).Client()
	var cells []string
	var total [3]int
	for _, country := range mostPopulous {
		if opinion[country] == nil {
			cells = append(cells, fmt.Sprintf("| `%s` | not in it | | ", country))
			continue
		}
		c := calendar(t, client, country, "2024-01-01", "2027-12-31")
		ours := map[string]bool{}
		for _, day := range c.Days {
			ours[day.Date] = day.IsOffDay
		}
		var both, onlyOurs, onlyTheirs []string
		for day := time.Date(2024, 1, 1, 0, 0, 0, 0, time.UTC); day.Year() <= 2027; day = day.AddDate(0, 0, 1) {
			date := day.Format(time.DateOnly)
			switch theirs := slices.Contains(opinion[country], date); {
			case slices.Contains(c.Weekend, day.Weekday().String()):
			case ours[date] && theirs:
				both = append(both, date)
			case ours[date]:
				onlyOurs = append(onlyOurs, date)
			case theirs:
				onlyTheirs = append(onlyTheirs, date)
			}
		}
		t.Logf("%s: only here %v; only in date-holidays %v", country, onlyOurs, onlyTheirs)
		cells = append(cells, fmt.Sprintf("| `%s` | %d | %d | %d ", country, len(both), len(onlyOurs), len(onlyTheirs)))
		total = [3]int{total[0] + len(both), total[1] + len(onlyOurs), total[2] + len(onlyTheirs)}
	}
	table := ""
	for row := range 15 {
		table += cells[row] + cells[row+15] + "|\n"
	}
	table += fmt.Sprintf("| | | | | All | %d | %d | %d |\n", total[0], total[1], total[2])
	t.Log("\n" + table)
	if manual := must.Read(t, harness.Root(), "docs/en-US/public-holiday.md"); !strings.Contains(strings.ReplaceAll(manual, "\r", ""), table) {
		t.Error("public-holiday.md should have this table")
	}
}
