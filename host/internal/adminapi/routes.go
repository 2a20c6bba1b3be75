package adminapi

import (
	"net/http"
	"slices"

	"github.com/caphost/caphost/host/internal/access"
	"github.com/caphost/caphost/host/internal/audit"
	"github.com/caphost/caphost/host/internal/call"
	"github.com/caphost/caphost/host/internal/catalog"
	"github.com/caphost/caphost/host/internal/manage"
	"github.com/caphost/caphost/host/internal/rest"
	"github.com/caphost/caphost/host/internal/store"
	"github.com/caphost/caphost/host/internal/usage"
	"github.com/caphost/caphost/sdk/hosting/schema"
)

// route is one operation, with all that the OpenAPI document says of it.
type route struct {
	method, path string
	// role is the least that may use it.
	role   access.Role
	answer func(*request) error

	id, summary string
	parameters  []string
	// body is nil if it takes none, and data if its reply has no envelope.
	body, data func() *schema.Schema
}

func (a *API) routes() []route {
	const get, put, post, remove = http.MethodGet, http.MethodPut, http.MethodPost, http.MethodDelete
	const viewer, approver, admin = access.Viewer, access.Approver, access.Admin
	paging := []string{"limit", "cursor"}
	with := func(names []string, more ...string) []string { return slices.Concat(more, names) }
	return []route{
		{get, "/tenants", viewer, a.tenants, "list_tenants", "List tenants, by name", with(paging, "q"), nil, catalog.SchemaOf[rest.Page[manage.Tenant]]},
		{get, "/tenants/{name}", viewer, a.tenant, "get_tenant", "Read a tenant", nil, nil, catalog.SchemaOf[manage.Tenant]},
		{put, "/tenants/{name}", admin, a.putTenant, "put_tenant", "Create a tenant, or replace all its settings", nil, catalog.InputOf[manage.Change], catalog.SchemaOf[manage.Tenant]},
		{remove, "/tenants/{name}", admin, a.deleteTenant, "delete_tenant", "Delete a tenant, and revoke its keys", nil, nil, catalog.SchemaOf[manage.Tenant]},

		{get, "/keys", viewer, a.keys, "list_keys", "List keys", with(paging, "tenant"), nil, catalog.SchemaOf[rest.Page[key]]},
		{post, "/keys", admin, a.createKey, "create_key", "Make a key, and give its secret this once", nil, catalog.InputOf[manage.KeyRequest], catalog.SchemaOf[newKey]},
		{remove, "/keys/{id}", admin, a.revokeKey, "revoke_key", "Revoke a key", nil, nil, catalog.SchemaOf[key]},

		{get, "/approvals", viewer, a.approvals, "list_approvals", "List the calls that wait for approval, oldest first", paging, nil, catalog.SchemaOf[rest.Page[approval]]},
		{get, "/approvals/{id}", viewer, a.approval, "get_approval", "Read a call that waits for approval", nil, nil, catalog.SchemaOf[approval]},
		{post, "/approvals/{id}/approve", approver, a.decide(call.Approved), "approve", "Let a call run once, when its caller sends it again", nil, nil, catalog.SchemaOf[approval]},
		{post, "/approvals/{id}/deny", approver, a.decide(call.Denied), "deny", "Refuse a call, and tell its caller why", nil, catalog.InputOf[denial], catalog.SchemaOf[approval]},

		{get, "/executions", viewer, a.executions, "list_executions", "List executions", with(rest.ListParameters, "tenant"), nil, catalog.SchemaOf[rest.Page[store.TenantExecution]]},
		{get, "/executions/unresolved", viewer, a.unresolved, "list_unresolved", "List the unknown actions that nobody has resolved, oldest first", paging, nil, catalog.SchemaOf[rest.Page[execution]]},
		{get, "/executions/{id}", viewer, a.execution, "get_execution_record", "Read an execution, without its result", nil, nil, catalog.SchemaOf[execution]},
		{post, "/executions/{id}/resolve", approver, a.resolve, "resolve", "Record whether an unknown action happened", nil, catalog.InputOf[finding], catalog.SchemaOf[call.Execution]},

		{get, "/calls", viewer, a.calls, "list_calls", "Read the call log", with(rest.ListParameters, "tenant"), nil, catalog.SchemaOf[rest.Page[audit.Entry]]},
		{get, "/calls/{id}", viewer, a.call, "get_call", "Read a call and its children, by the id of its request or its execution", nil, nil, catalog.SchemaOf[family]},
		{get, "/usage", viewer, a.usage, "get_usage", "Read usage by tenant, day, capability and provider", with(rest.UsageParameters, "tenant"), nil, catalog.SchemaOf[rest.Page[usage.Row]]},

		{get, "/providers", viewer, a.providers, "list_providers", "List this host's providers, in configured order", nil, nil, catalog.SchemaOf[rest.Page[providerOutline]]},
		{get, "/providers/{name}", viewer, a.provider, "get_provider", "Read how a provider stands on this host", nil, nil, catalog.SchemaOf[providerOutline]},

		{get, "/openapi.json", viewer, a.openAPI, "get_openapi", "Read this description", nil, nil, nil},
	}
}
