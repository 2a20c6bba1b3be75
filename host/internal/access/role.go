package access

import "slices"

// Role is what an operator may do. The zero Role may do nothing.
type Role string

// The roles. Each may do all that those before it may.
const (
	// Viewer reads.
	Viewer Role = "viewer"
	// Approver also decides approvals and resolves unknown actions.
	Approver Role = "approver"
	Admin    Role = "admin"
)

// Roles lists them, the weakest first. It must not be changed.
var Roles = []Role{Viewer, Approver, Admin}

// Includes reports whether r may do what needs the other role.
func (r Role) Includes(needed Role) bool {
	return slices.Contains(Roles, needed) && slices.Index(Roles, r) >= slices.Index(Roles, needed)
}
