package console

import (
	"context"
	"strings"
	"time"

	"github.com/caphost/caphost/host/internal/call"
	"github.com/caphost/caphost/host/internal/ledger"
)

const (
	// pendingPage is for each of the two lists.
	pendingPage = 20
	// countTimeout is how long a store that is unavailable holds up the menu.
	countTimeout = time.Second
)

// keyNames maps keys' ids to their names.
type keyNames map[string]string

func (c *console) keyNames(v *visit) (keyNames, error) {
	keys, err := c.Store.Keys(v.Context())
	names := keyNames{}
	for _, k := range keys {
		names[k.ID] = k.Name
	}
	return names, err
}

// caller is who made a call.
type caller struct {
	ledger.Origin
	KeyName string
}

func (n keyNames) caller(o ledger.Origin) caller { return caller{o, n[o.KeyID]} }

type pendingList struct {
	OlderHosts int
	// Waiting and Unresolved count all, on any page.
	Waiting, Unresolved        int64
	Approvals                  []approvalCard
	Actions                    []actionCard
	ApprovalPages, ActionPages pager
}

// pendingListing is one of the two lists, which are oldest first. name is its parameter in the address.
func pendingListing[T any](v *visit, name string, id func(T) string, after, before func(context.Context, string, int) ([]T, error)) listing[T] {
	return listing[T]{
		size: pendingPage, words: pagerWords{"Oldest", "Older", "Newer", name, name + "_before"}, anchor: "#" + name + "s", id: id,
		read: func(at place, limit int) ([]T, error) {
			if at.shortOf != "" {
				return before(v.Context(), at.shortOf, limit)
			}
			return after(v.Context(), at.past, limit)
		},
	}
}

// pending lists what needs a person. It refreshes itself only while it is
// empty, so that no button moves and nothing typed is lost.
func (c *console) pending(v *visit) (view, error) {
	host := c.Status(v.Context())
	l := pendingList{OlderHosts: host.Ledger.OlderHosts, Waiting: host.Pending.Approvals, Unresolved: host.Pending.Unresolved}
	waiting := pendingListing(v, "approval", func(a ledger.Approval) string { return a.ID }, c.Store.WaitingApprovals, c.Store.WaitingApprovalsBefore)
	unknown := pendingListing(v, "action", func(u ledger.Unresolved) string { return u.Execution.ID }, c.Store.Unresolved, c.Store.UnresolvedBefore)
	approvals, approvalPages, err := waiting.page(v, "/pending", unknown.asked(v)...)
	if err != nil {
		return view{}, err
	}
	actions, actionPages, err := unknown.page(v, "/pending", waiting.asked(v)...)
	if err != nil {
		return view{}, err
	}
	l.ApprovalPages, l.ActionPages = approvalPages, actionPages
	l.ApprovalPages.Count, l.ActionPages.Count = several(l.Waiting, "approval"), several(l.Unresolved, "action")
	names, err := c.keyNames(v)
	for _, a := range approvals {
		l.Approvals = append(l.Approvals, newApprovalCard(v, names, a, someArguments))
	}
	for _, u := range actions {
		l.Actions = append(l.Actions, newActionCard(names, u, someArguments))
	}
	return view{Template: "pending", Title: "Pending", Section: "pending", Live: len(approvals)+len(actions) == 0, Data: l}, err
}

// pendingCount is for the menu, which does without it if the store is unavailable.
func (c *console) pendingCount(v *visit) int64 {
	if v.admin == nil {
		return 0
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(v.Context()), countTimeout) // Try may have used the visit's time.
	defer cancel()
	p, err := c.Store.Pending(ctx)
	if err != nil {
		c.Log.Debug("the menu's count has to wait", "error", err)
	}
	return p.Approvals + p.Unresolved
}

// pathID returns the id in the address, fit to look up.
func (v *visit) pathID() string { return call.Clean(strings.ToLower(unwrapped(v.PathValue("id")))) }

// verdict is the answer to a decision or a resolution. It is a page of its own,
// so that a second tap cannot land on the next call's button.
type verdict struct{ Tone, Title, Text string }

func (d verdict) view(status int) (view, error) {
	return view{Template: "verdict", Title: d.Title, Section: "pending", Status: status, Data: d}, nil
}
