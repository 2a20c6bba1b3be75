-- Older hosts are serving, so the two large indexes are built beside their writes. That
-- cannot be done in a transaction, so every statement here can be run a second time.

-- +goose NO TRANSACTION
-- +goose Up
-- One row, which every host polls. Its numbers grow with each change to a key or a tenant.
CREATE TABLE IF NOT EXISTS revisions (keys BIGINT NOT NULL, tenants BIGINT NOT NULL);
INSERT INTO revisions SELECT 1, 0 WHERE NOT EXISTS (SELECT 1 FROM revisions);

-- Tenants that were made outside the file. A deleted one keeps its row, so that hosts learn of it.
CREATE TABLE IF NOT EXISTS tenants (
  name        TEXT COLLATE "C" PRIMARY KEY,
  revision    BIGINT NOT NULL, -- revisions.tenants when it was written
  settings    TEXT NOT NULL, -- JSON, or empty once it is deleted
  credentials TEXT NOT NULL -- JSON with each value encrypted, or empty
);
CREATE INDEX IF NOT EXISTS tenants_by_revision ON tenants (revision);
CREATE INDEX IF NOT EXISTS keys_by_tenant ON keys (tenant);

-- Recorded arguments on their way to the call log. They go around the stream, which others can read.
CREATE TABLE IF NOT EXISTS sent_arguments (request_id TEXT COLLATE "C" PRIMARY KEY, arguments TEXT NOT NULL);

-- The table usage again, split by who called.
CREATE TABLE IF NOT EXISTS caller_usage (
  tenant         TEXT COLLATE "C" NOT NULL,
  day            TEXT COLLATE "C" NOT NULL,
  capability     TEXT COLLATE "C" NOT NULL,
  provider       TEXT COLLATE "C" NOT NULL,
  key_id         TEXT COLLATE "C" NOT NULL,
  subject        TEXT COLLATE "C" NOT NULL,
  subject_issuer TEXT COLLATE "C" NOT NULL,
  calls          BIGINT NOT NULL,
  succeeded      BIGINT NOT NULL,
  failed         BIGINT NOT NULL,
  unknown        BIGINT NOT NULL,
  units          BIGINT NOT NULL,
  PRIMARY KEY (tenant, day, capability, provider, key_id, subject, subject_issuer)
);
INSERT INTO caller_usage SELECT tenant, day, capability, provider, '', '', '', calls, succeeded, failed, unknown, units FROM usage
  WHERE NOT EXISTS (SELECT 1 FROM caller_usage);

-- A trigger, so that a key which an older host revokes is noticed too.
-- +goose StatementBegin
CREATE OR REPLACE FUNCTION key_changed() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
  UPDATE revisions SET keys = keys + 1;
  RETURN NULL;
END $$;
-- +goose StatementEnd

-- Claims would queue behind a change that waits for a lock. So it waits only briefly, and tries again.
-- +goose StatementBegin
DO $$ BEGIN LOOP BEGIN
  SET LOCAL lock_timeout = '200ms';
  ALTER TABLE keys ADD COLUMN IF NOT EXISTS role TEXT NOT NULL DEFAULT '';
  ALTER TABLE keys ADD COLUMN IF NOT EXISTS grants TEXT NOT NULL DEFAULT ''; -- JSON, or empty for all that its tenant has
  ALTER TABLE quotas ADD COLUMN IF NOT EXISTS warned BIGINT NOT NULL DEFAULT 0; -- the highest percentage that has been announced
  ALTER TABLE approvals ADD COLUMN IF NOT EXISTS subject TEXT NOT NULL DEFAULT '';
  ALTER TABLE approvals ADD COLUMN IF NOT EXISTS subject_issuer TEXT NOT NULL DEFAULT '';
  ALTER TABLE executions ADD COLUMN IF NOT EXISTS subject TEXT NOT NULL DEFAULT '';
  ALTER TABLE executions ADD COLUMN IF NOT EXISTS subject_issuer TEXT NOT NULL DEFAULT '';
  -- The signed-in person or the narrower key whose own lists have the row, if any.
  ALTER TABLE executions ADD COLUMN IF NOT EXISTS owner TEXT COLLATE "C" NOT NULL DEFAULT '';
  ALTER TABLE executions ADD COLUMN IF NOT EXISTS arguments_recorded BOOLEAN NOT NULL DEFAULT FALSE;
  ALTER TABLE calls ADD COLUMN IF NOT EXISTS subject TEXT NOT NULL DEFAULT '';
  ALTER TABLE calls ADD COLUMN IF NOT EXISTS subject_issuer TEXT NOT NULL DEFAULT '';
  ALTER TABLE calls ADD COLUMN IF NOT EXISTS owner TEXT COLLATE "C" NOT NULL DEFAULT '';
  ALTER TABLE calls ADD COLUMN IF NOT EXISTS arguments TEXT NOT NULL DEFAULT '';
  DROP TRIGGER IF EXISTS key_changed ON keys;
  CREATE TRIGGER key_changed AFTER UPDATE ON keys FOR EACH STATEMENT EXECUTE FUNCTION key_changed();
  EXIT;
EXCEPTION WHEN lock_not_available OR deadlock_detected THEN
  PERFORM pg_sleep(1);
END; END LOOP; END $$;
-- +goose StatementEnd

-- A build that was interrupted leaves an index that is never used.
DROP INDEX CONCURRENTLY IF EXISTS executions_by_owner;
CREATE INDEX CONCURRENTLY executions_by_owner ON executions (owner, tenant, id) WHERE owner <> '';
DROP INDEX CONCURRENTLY IF EXISTS calls_by_owner;
CREATE INDEX CONCURRENTLY calls_by_owner ON calls (owner, tenant, request_id) WHERE owner <> '';
