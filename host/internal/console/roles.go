package console

import (
	"net/http"
	"strings"

	"github.com/caphost/caphost/host/internal/access"
	"github.com/caphost/caphost/host/internal/call"
)

// operator is who is signed in: an admin key, or a person from the company's provider.
type operator struct {
	// ID is the key's, or the person's sign-in's.
	ID, Name string
	Role     access.Role
	Subject  call.Subject
}

// made reports whether the operator is behind a call with this key_id and subject.
func (o *operator) made(keyID string, subject call.Subject) bool {
	return keyID == o.ID || subject.Verified() && subject == o.Subject
}

// principal returns who the operator is in Try.
func (o *operator) principal(tenant *access.Tenant) access.Principal {
	if o.Subject.Verified() {
		return access.Principal{Tenant: tenant, TokenID: o.ID, Subject: o.Subject}
	}
	return access.Principal{Tenant: tenant, KeyID: o.ID}
}

func (v *visit) actor() access.Actor {
	if v.admin.Subject.Verified() {
		return access.Actor{Transport: transport, Subject: v.admin.Subject}
	}
	return access.Actor{Transport: transport, KeyID: v.admin.ID}
}

// needs returns the least role for a route's pattern. A new route that changes
// anything is for admins, until it is named here.
func needs(pattern string) access.Role {
	switch {
	case pattern == "POST /pending/approvals/{id}", pattern == "POST /pending/actions/{id}":
		return access.Approver
	case strings.HasPrefix(pattern, "GET /try"):
		return access.Admin
	case strings.HasPrefix(pattern, "GET "), pattern == "POST /sign-out", pattern == "POST /find", pattern == "/":
		return access.Viewer
	}
	return access.Admin
}

// permit refuses what the operator's role does not allow.
func (v *visit) permit() error {
	if needed := needs(v.Pattern); !v.admin.Role.Includes(needed) {
		return refusal{http.StatusForbidden, "Your role does not allow that",
			"You are signed in as " + string(v.admin.Role) + ", and this takes the role " + string(needed) + ". Nothing was changed."}
	}
	return nil
}
