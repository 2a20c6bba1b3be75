package console

import (
	"context"
	"net/http"
	"slices"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/caphost/caphost/host/internal/audit"
	"github.com/caphost/caphost/host/internal/pins"
	"github.com/caphost/caphost/host/internal/status"
	"github.com/caphost/caphost/sdk/hosting"
)

// provider is a provider's state here, and its calls on every host.
type provider struct {
	status.Provider
	Traffic audit.Traffic
	unread  bool
}

// Count writes a figure of Traffic, which must not pass for zero if the store was unavailable.
func (p provider) Count(n int64) string {
	if p.unread {
		return none
	}
	return humanize.Comma(n)
}

func (c *console) providerList(v *visit, host status.Host) []provider {
	ctx, cancel := context.WithTimeout(v.Context(), sumsTimeout)
	defer cancel()
	var sums map[string]audit.Traffic
	var err error
	if !host.Ledger.Unavailable {
		if sums, err = c.Store.TrafficByProvider(ctx, periodOf(v).edges(time.Now().In(c.Zone))[0]); err != nil {
			c.Log.Debug("the providers' sums have to wait", "error", err)
		}
	}
	list := make([]provider, len(host.Providers))
	for i, p := range host.Providers {
		list[i] = provider{p, sums[p.Name], host.Ledger.Unavailable || err != nil}
	}
	return list
}

func (c *console) providers(v *visit) (view, error) {
	data := struct {
		Period    period
		Providers []provider
	}{periodOf(v), c.providerList(v, c.Status(v.Context()))}
	return view{Template: "providers", Title: "Providers", Section: "providers", Live: true, Data: data}, nil
}

// logLine is a line of a plugin's log, with its fields paired.
type logLine struct {
	Time           time.Time
	Level, Message string
	Fields         []logField
}

type logField struct{ Name, Value string }

// recentLog returns a provider's lines, newest first: all, or those about one request.
func (c *console) recentLog(provider, requestID string) []logLine {
	var lines []logLine
	for _, l := range slices.Backward(c.RecentLog(provider)) {
		line := logLine{Time: l.Time, Level: l.Level.String(), Message: l.Message}
		for i := 1; i < len(l.Fields); i += 2 {
			line.Fields = append(line.Fields, logField{l.Fields[i-1], l.Fields[i]})
		}
		if requestID == "" || slices.Contains(line.Fields, logField{"request_id", requestID}) {
			lines = append(lines, line)
		}
	}
	return lines
}

// offerList is one page of a provider's capabilities.
type offerList struct {
	Query string
	// Many means that they do not all fit on one page.
	Many  bool
	Page  []status.Offer
	Pages pager
}

func listOffers(v *visit, p status.Provider) offerList {
	sought, id := v.search(), func(o status.Offer) string { return o.Name }
	l := offerList{Query: sought.Typed, Many: len(p.Offers) > pageSize}
	read, count := among(p.Offers, id, func(o status.Offer) bool { return sought.matches(o.Name, o.Origin) })
	l.Page, l.Pages, _ = listing[status.Offer]{size: pageSize, words: byName, anchor: "#offers", id: id, read: read}. // It reads only memory.
																page(v, "/providers/"+p.Name, "period", v.word("period"), "q", l.Query)
	l.Pages.Count = several(count, "capability")
	return l
}

// opening is the start of a list that could be long.
type opening[T any] struct {
	Items     []T
	All, More int
}

func openingOf[T any](all []T) opening[T] {
	shown := min(len(all), pageSize)
	return opening[T]{all[:shown], len(all), len(all) - shown}
}

func (p provider) SomeSkipped() opening[hosting.Skipped] { return openingOf(p.Skipped) }
func (p provider) SomeWaiting() opening[pins.Change]     { return openingOf(p.Waiting) }

// SomeTenants begins with those that have a problem.
func (p provider) SomeTenants() opening[[]status.Tenant] {
	return openingOf(slices.SortedStableFunc(slices.Values(p.TenantGroups()), func(a, b []status.Tenant) int { return min(len(b[0].Problem), 1) - min(len(a[0].Problem), 1) }))
}

func (c *console) provider(v *visit) (view, error) {
	name, host := v.PathValue("name"), c.Status(v.Context())
	i := slices.IndexFunc(host.Providers, func(p status.Provider) bool { return p.Name == name })
	if i < 0 {
		return view{}, refusal{http.StatusNotFound, "There is no such provider", "It may have been removed from the configuration. Its calls stay in the call log."}
	}
	data := struct {
		Provider provider
		Period   period
		Traffic  traffic
		Log      []logLine
		Offers   offerList
	}{provider{Provider: host.Providers[i]}, periodOf(v), c.traffic(v, host, name), c.recentLog(name, ""), listOffers(v, host.Providers[i])}
	return view{Template: "provider", Title: name, Section: "providers", Live: true, Data: data}, nil
}
