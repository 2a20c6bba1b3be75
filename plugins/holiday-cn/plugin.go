// Package holidaycn provides public_holiday and working_days for mainland China,
// from the State Council's notices. It answers from memory: notices.txt is built in,
// and a background refresh adds later notices and amendments. Start at Plugin.
package holidaycn

import (
	"context"
	"net/url"
	"strings"
	"sync/atomic"
	"time"

	"github.com/caphost/caphost/sdk"
	"github.com/caphost/caphost/sdk/holiday"
)

type settings struct {
	SourceURL       string       `json:"source_url" default:"https://raw.githubusercontent.com/NateScarlet/holiday-cn/master/{year}.json" doc:"Where a year's file of the holiday-cn data set is, with {year} in place of the year."`
	RefreshInterval sdk.Duration `json:"refresh_interval" default:"24h" doc:"How often to look for new and amended notices. \"0s\" turns off every request."`
}

// Plugin returns the holiday-cn provider.
func Plugin() sdk.Plugin {
	p := new(provider)
	return sdk.New("holiday-cn",
		sdk.Settings(p.configure),
		holiday.Provide(p.holidays, holiday.Query{Region: "CN", StartDate: "2026-10-01", EndDate: "2026-10-10"}),
	)
}

type provider struct {
	calendar  atomic.Pointer[calendar]
	refresher *refresher
}

func (p *provider) configure(ctx context.Context, setup sdk.Setup, s settings) (sdk.Limits, error) {
	if u, err := url.Parse(sourceOf(s.SourceURL, firstYear)); err != nil || u.Host == "" ||
		u.Scheme != "http" && u.Scheme != "https" || !strings.Contains(s.SourceURL, yearMark) {
		return sdk.Limits{}, sdk.InvalidArgument("source_url", "must be an http or https URL with %s in it", yearMark)
	}
	if s.RefreshInterval < 0 {
		return sdk.Limits{}, sdk.InvalidArgument("refresh_interval", `must not be negative; "0s" turns the refresh off`)
	}
	p.refresher = newRefresher(&p.calendar, s.SourceURL, setup.StateDir)
	p.refresher.load(ctx)
	if s.RefreshInterval > 0 {
		go p.refresher.run(ctx, time.Duration(s.RefreshInterval))
	}
	return sdk.Limits{}, nil
}

func (p *provider) holidays(_ context.Context, q holiday.Query) (holiday.Calendar, error) {
	if q.Region != "CN" {
		return holiday.Calendar{}, sdk.NotCovered("only CN is covered, not %s", q.Region)
	}
	return p.calendar.Load().answer(q, p.refresher.lacking)
}
