-- +goose Up
-- A key or a person has let a client call, or a person has opened the console.
CREATE TABLE oauth_sign_ins (
  id           TEXT PRIMARY KEY,
  owner        TEXT NOT NULL, -- the key's id, or a digest of issuer and subject
  console      INTEGER NOT NULL,
  tenant       TEXT NOT NULL,
  key_id       TEXT NOT NULL,
  key_hash     BLOB NOT NULL,
  issuer       TEXT NOT NULL,
  subject      TEXT NOT NULL,
  person       TEXT NOT NULL,
  member_of    TEXT NOT NULL, -- JSON, or empty
  client_id    TEXT NOT NULL,
  client_name  TEXT NOT NULL,
  redirect_uri TEXT NOT NULL,
  challenge    TEXT NOT NULL,
  code_hash    BLOB NOT NULL UNIQUE,
  family_hash  BLOB NOT NULL UNIQUE,
  sealed       TEXT NOT NULL, -- the provider's refresh token, encrypted and in Base64
  created_at   INTEGER NOT NULL,
  refreshed_at INTEGER NOT NULL, -- 0 until the code is used
  expires_at   INTEGER NOT NULL,
  checked_at   INTEGER NOT NULL,
  asked_at     INTEGER NOT NULL,
  asking       INTEGER NOT NULL,
  revoked_at   INTEGER NOT NULL DEFAULT 0 -- by the database's clock
);
CREATE INDEX oauth_sign_ins_by_owner ON oauth_sign_ins (owner);
CREATE INDEX oauth_sign_ins_by_creation ON oauth_sign_ins (created_at);
CREATE INDEX oauth_sign_ins_by_expiry ON oauth_sign_ins (expires_at);
CREATE INDEX oauth_sign_ins_by_revocation ON oauth_sign_ins (revoked_at);

CREATE TABLE oauth_tokens (
  hash       BLOB PRIMARY KEY,
  sign_in    TEXT NOT NULL,
  issued_at  INTEGER NOT NULL,
  expires_at INTEGER NOT NULL
);
CREATE INDEX oauth_tokens_by_sign_in ON oauth_tokens (sign_in, issued_at);
CREATE INDEX oauth_tokens_by_expiry ON oauth_tokens (expires_at);
