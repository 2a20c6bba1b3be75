-- +goose Up
-- A row for each execution that is an action, in the order of their claims.
CREATE TABLE actions (
  seq         INTEGER PRIMARY KEY,
  id          TEXT NOT NULL UNIQUE, -- the execution's
  tenant      TEXT NOT NULL,
  fingerprint TEXT NOT NULL, -- empty once it can match no later action
  -- When it took effect: 0 for never, and the greatest value while that is not known.
  done_at     INTEGER NOT NULL,
  arguments   BLOB NOT NULL
);
CREATE INDEX actions_by_fingerprint ON actions (fingerprint);

CREATE TABLE approvals (
  id           TEXT PRIMARY KEY,
  tenant       TEXT NOT NULL,
  fingerprint  TEXT NOT NULL,
  status       TEXT NOT NULL,
  expires_at   INTEGER NOT NULL,
  capability   TEXT NOT NULL,
  repeat_of    TEXT NOT NULL,
  request_id   TEXT NOT NULL,
  key_id       TEXT NOT NULL,
  transport    TEXT NOT NULL,
  decided_by   TEXT NOT NULL DEFAULT '',
  reason       TEXT NOT NULL DEFAULT '',
  arguments    BLOB NOT NULL
);
CREATE UNIQUE INDEX approvals_by_fingerprint ON approvals (fingerprint);
CREATE INDEX approvals_by_status ON approvals (status, tenant, expires_at);
CREATE INDEX approvals_by_expiry ON approvals (expires_at);

-- For each provider that lists its tools: those last seen, and those accepted.
CREATE TABLE listings (
  provider TEXT PRIMARY KEY,
  revision INTEGER NOT NULL, -- greater than any other row's when it is written
  record   TEXT NOT NULL -- JSON
);

-- The digest of the arguments as they were sent, where that differs from
-- digest. It recognises a retry after its contract has changed or gone.
ALTER TABLE executions ADD COLUMN sent_digest TEXT NOT NULL DEFAULT '';
ALTER TABLE executions ADD COLUMN is_action INTEGER NOT NULL DEFAULT 0;
ALTER TABLE executions ADD COLUMN approval_id TEXT NOT NULL DEFAULT '';
ALTER TABLE executions ADD COLUMN child_units INTEGER NOT NULL DEFAULT 0;
ALTER TABLE executions ADD COLUMN cancel_asked INTEGER NOT NULL DEFAULT 0;
ALTER TABLE executions ADD COLUMN partial INTEGER NOT NULL DEFAULT 0;
-- These three are JSON, or empty.
ALTER TABLE executions ADD COLUMN progress TEXT NOT NULL DEFAULT '';
ALTER TABLE executions ADD COLUMN failure TEXT NOT NULL DEFAULT '';
ALTER TABLE executions ADD COLUMN resolution TEXT NOT NULL DEFAULT '';
ALTER TABLE calls ADD COLUMN approval_id TEXT NOT NULL DEFAULT '';
-- The stored format that a host knows. One that knows only the first says nothing.
ALTER TABLE boots ADD COLUMN format INTEGER NOT NULL DEFAULT 1;

-- A counter stood still while its quota was lifted. From here on every success counts.
UPDATE quotas SET used = counted.units FROM (
  SELECT quotas.tenant, quotas.period, CAST(SUM(units) AS INTEGER) AS units FROM quotas JOIN usage
    ON usage.tenant = quotas.tenant AND day >= period AND day <= period || '-31'
  GROUP BY quotas.tenant, quotas.period
) AS counted WHERE counted.tenant = quotas.tenant AND counted.period = quotas.period AND counted.units > quotas.used;
