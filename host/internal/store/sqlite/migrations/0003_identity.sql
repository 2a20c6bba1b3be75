-- +goose Up
-- One row, which every host polls. Its numbers grow with each change to a key or a tenant.
CREATE TABLE revisions (keys INTEGER NOT NULL, tenants INTEGER NOT NULL);
INSERT INTO revisions VALUES (1, 0);

-- Tenants that were made outside the file. A deleted one keeps its row, so that hosts learn of it.
CREATE TABLE tenants (
  name        TEXT PRIMARY KEY,
  revision    INTEGER NOT NULL, -- revisions.tenants when it was written
  settings    TEXT NOT NULL, -- JSON, or empty once it is deleted
  credentials TEXT NOT NULL -- JSON with each value encrypted, or empty
);
CREATE INDEX tenants_by_revision ON tenants (revision);
CREATE INDEX keys_by_tenant ON keys (tenant);

-- Recorded arguments on their way to the call log. They go around the stream, which others can read.
CREATE TABLE sent_arguments (request_id TEXT PRIMARY KEY, arguments TEXT NOT NULL);

-- The table usage again, split by who called.
CREATE TABLE caller_usage (
  tenant         TEXT NOT NULL,
  day            TEXT NOT NULL,
  capability     TEXT NOT NULL,
  provider       TEXT NOT NULL,
  key_id         TEXT NOT NULL,
  subject        TEXT NOT NULL,
  subject_issuer TEXT NOT NULL,
  calls          INTEGER NOT NULL,
  succeeded      INTEGER NOT NULL,
  failed         INTEGER NOT NULL,
  unknown        INTEGER NOT NULL,
  units          INTEGER NOT NULL,
  PRIMARY KEY (tenant, day, capability, provider, key_id, subject, subject_issuer)
) WITHOUT ROWID;
INSERT INTO caller_usage SELECT tenant, day, capability, provider, '', '', '', calls, succeeded, failed, unknown, units FROM usage;

ALTER TABLE keys ADD COLUMN role TEXT NOT NULL DEFAULT '';
ALTER TABLE keys ADD COLUMN grants TEXT NOT NULL DEFAULT ''; -- JSON, or empty for all that its tenant has
ALTER TABLE quotas ADD COLUMN warned INTEGER NOT NULL DEFAULT 0; -- the highest percentage that has been announced
ALTER TABLE approvals ADD COLUMN subject TEXT NOT NULL DEFAULT '';
ALTER TABLE approvals ADD COLUMN subject_issuer TEXT NOT NULL DEFAULT '';
ALTER TABLE executions ADD COLUMN subject TEXT NOT NULL DEFAULT '';
ALTER TABLE executions ADD COLUMN subject_issuer TEXT NOT NULL DEFAULT '';
-- The signed-in person or the narrower key whose own lists have the row, if any.
ALTER TABLE executions ADD COLUMN owner TEXT NOT NULL DEFAULT '';
ALTER TABLE executions ADD COLUMN arguments_recorded INTEGER NOT NULL DEFAULT 0;
ALTER TABLE calls ADD COLUMN subject TEXT NOT NULL DEFAULT '';
ALTER TABLE calls ADD COLUMN subject_issuer TEXT NOT NULL DEFAULT '';
ALTER TABLE calls ADD COLUMN owner TEXT NOT NULL DEFAULT '';
ALTER TABLE calls ADD COLUMN arguments TEXT NOT NULL DEFAULT '';

CREATE INDEX executions_by_owner ON executions (owner, tenant, id) WHERE owner <> '';
CREATE INDEX calls_by_owner ON calls (owner, tenant, request_id) WHERE owner <> '';

-- +goose StatementBegin
CREATE TRIGGER key_changed AFTER UPDATE ON keys BEGIN UPDATE revisions SET keys = keys + 1; END;
-- +goose StatementEnd
