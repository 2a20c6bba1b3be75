-- +goose Up
CREATE TABLE ledger (id TEXT NOT NULL, state TEXT NOT NULL);
INSERT INTO ledger VALUES (lower(hex(randomblob(16))), '');

CREATE TABLE boots (id TEXT PRIMARY KEY, expires_at INTEGER NOT NULL);

CREATE TABLE keys (
  id         TEXT PRIMARY KEY,
  hash       BLOB NOT NULL UNIQUE,
  tenant     TEXT NOT NULL, -- empty for an admin key
  name       TEXT NOT NULL,
  created_at INTEGER NOT NULL,
  expires_at INTEGER NOT NULL,
  revoked_at INTEGER NOT NULL
);

CREATE TABLE sign_ins (token_hash BLOB PRIMARY KEY, key_hash BLOB NOT NULL, expires_at INTEGER NOT NULL);

CREATE TABLE executions (
  seq           INTEGER PRIMARY KEY,
  tenant        TEXT NOT NULL,
  id            TEXT NOT NULL,
  invocation_id TEXT NOT NULL,
  capability    TEXT NOT NULL,
  provider      TEXT NOT NULL,
  status        TEXT NOT NULL,
  started_at    INTEGER NOT NULL,
  boot          TEXT NOT NULL,
  request_id    TEXT NOT NULL,
  key_id        TEXT NOT NULL,
  transport     TEXT NOT NULL,
  traceparent   TEXT NOT NULL,
  digest        TEXT NOT NULL,
  period        TEXT NOT NULL,
  reserved      INTEGER NOT NULL,
  revision      INTEGER NOT NULL DEFAULT 0,
  parent_id     TEXT NOT NULL,
  attempts      TEXT NOT NULL, -- JSON, or empty
  duration_ms   INTEGER NOT NULL DEFAULT 0,
  units         INTEGER NOT NULL DEFAULT 0,
  cached        INTEGER NOT NULL DEFAULT 0,
  error_code    TEXT NOT NULL DEFAULT '',
  result_seq    INTEGER NOT NULL DEFAULT 0,
  result_offset INTEGER NOT NULL DEFAULT 0,
  result_size   INTEGER NOT NULL DEFAULT 0
);
CREATE UNIQUE INDEX executions_once ON executions (tenant, invocation_id);
CREATE UNIQUE INDEX executions_by_id ON executions (tenant, id);
CREATE INDEX executions_by_capability ON executions (tenant, capability, id);
CREATE INDEX executions_by_provider ON executions (tenant, provider, capability, id);
CREATE INDEX executions_unsuccessful ON executions (status, tenant, id) WHERE status <> 'succeeded';

-- Results end to end, numbered by the time of their commit in nanoseconds.
CREATE TABLE results (seq INTEGER PRIMARY KEY, data BLOB NOT NULL);

CREATE TABLE quotas (
  tenant TEXT NOT NULL,
  period TEXT NOT NULL,
  used   INTEGER NOT NULL,
  PRIMARY KEY (tenant, period)
) WITHOUT ROWID;

CREATE TABLE outbox (
  id           TEXT PRIMARY KEY,
  boot         TEXT NOT NULL,
  size         INTEGER NOT NULL,
  usage_awaits INTEGER NOT NULL, -- a bit for each message
  audit_awaits INTEGER NOT NULL,
  sent_at      INTEGER NOT NULL,
  stream_seq   INTEGER NOT NULL
) WITHOUT ROWID;
CREATE INDEX outbox_by_sent ON outbox (sent_at, id);
CREATE TABLE parcels (
  id       TEXT PRIMARY KEY REFERENCES outbox ON DELETE CASCADE,
  messages BLOB NOT NULL
);

CREATE TABLE usage (
  tenant     TEXT NOT NULL,
  day        TEXT NOT NULL,
  capability TEXT NOT NULL,
  provider   TEXT NOT NULL,
  calls      INTEGER NOT NULL,
  succeeded  INTEGER NOT NULL,
  failed     INTEGER NOT NULL,
  unknown    INTEGER NOT NULL,
  units      INTEGER NOT NULL,
  PRIMARY KEY (tenant, day, capability, provider)
) WITHOUT ROWID;

CREATE TABLE calls (
  seq           INTEGER PRIMARY KEY,
  hash          BLOB NOT NULL,
  request_id    TEXT NOT NULL,
  time          INTEGER NOT NULL,
  tenant        TEXT NOT NULL,
  transport     TEXT NOT NULL,
  key_id        TEXT NOT NULL,
  capability    TEXT NOT NULL,
  provider      TEXT NOT NULL,
  status        TEXT NOT NULL,
  outcome       TEXT NOT NULL,
  duration_ms   INTEGER NOT NULL,
  units         INTEGER NOT NULL,
  cached        INTEGER NOT NULL,
  invocation_id TEXT NOT NULL,
  execution_id  TEXT NOT NULL,
  parent_id     TEXT NOT NULL,
  count         INTEGER NOT NULL,
  target_key_id TEXT NOT NULL
);
CREATE INDEX calls_by_request ON calls (tenant, request_id);
CREATE INDEX calls_by_capability ON calls (tenant, capability, request_id);
CREATE INDEX calls_by_provider ON calls (tenant, provider, capability, request_id);
CREATE INDEX calls_by_status ON calls (tenant, status, request_id) WHERE status <> 'succeeded';
CREATE INDEX calls_by_outcome ON calls (tenant, outcome, request_id) WHERE status <> 'succeeded';

-- Sums of calls, for charts. A column ms_N counts those that took up to N ms.
CREATE TABLE traffic (
  span      INTEGER NOT NULL,
  start     INTEGER NOT NULL,
  provider  TEXT NOT NULL,
  succeeded INTEGER NOT NULL,
  failed    INTEGER NOT NULL,
  refused   INTEGER NOT NULL,
  cached    INTEGER NOT NULL,
  ms_1      INTEGER NOT NULL,
  ms_2      INTEGER NOT NULL,
  ms_5      INTEGER NOT NULL,
  ms_10     INTEGER NOT NULL,
  ms_25     INTEGER NOT NULL,
  ms_50     INTEGER NOT NULL,
  ms_100    INTEGER NOT NULL,
  ms_250    INTEGER NOT NULL,
  ms_500    INTEGER NOT NULL,
  ms_1000   INTEGER NOT NULL,
  ms_2500   INTEGER NOT NULL,
  ms_5000   INTEGER NOT NULL,
  ms_10000  INTEGER NOT NULL,
  ms_30000  INTEGER NOT NULL,
  ms_60000  INTEGER NOT NULL,
  PRIMARY KEY (span, start, provider)
) WITHOUT ROWID;

CREATE TABLE chain (
  anchor_seq  INTEGER NOT NULL,
  anchor_hash BLOB NOT NULL,
  head_seq    INTEGER NOT NULL,
  head_hash   BLOB NOT NULL
);
INSERT INTO chain VALUES (0, zeroblob(32), 0, zeroblob(32));
