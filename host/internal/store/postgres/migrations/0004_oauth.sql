-- +goose Up
-- A key or a person has let a client call, or a person has opened the console.
CREATE TABLE oauth_sign_ins (
  id           TEXT COLLATE "C" PRIMARY KEY,
  owner        TEXT COLLATE "C" NOT NULL, -- the key's id, or a digest of issuer and subject
  console      BOOLEAN NOT NULL,
  tenant       TEXT COLLATE "C" NOT NULL,
  key_id       TEXT NOT NULL,
  key_hash     BYTEA NOT NULL,
  issuer       TEXT NOT NULL,
  subject      TEXT NOT NULL,
  person       TEXT NOT NULL,
  member_of    TEXT NOT NULL, -- JSON, or empty
  client_id    TEXT NOT NULL,
  client_name  TEXT NOT NULL,
  redirect_uri TEXT NOT NULL,
  challenge    TEXT NOT NULL,
  code_hash    BYTEA NOT NULL UNIQUE,
  family_hash  BYTEA NOT NULL UNIQUE,
  sealed       TEXT NOT NULL, -- the provider's refresh token, encrypted and in Base64
  created_at   BIGINT NOT NULL,
  refreshed_at BIGINT NOT NULL, -- 0 until the code is used
  expires_at   BIGINT NOT NULL,
  checked_at   BIGINT NOT NULL,
  asked_at     BIGINT NOT NULL,
  asking       BOOLEAN NOT NULL,
  revoked_at   BIGINT NOT NULL DEFAULT 0 -- by the database's clock
);
CREATE INDEX oauth_sign_ins_by_owner ON oauth_sign_ins (owner);
CREATE INDEX oauth_sign_ins_by_creation ON oauth_sign_ins (created_at);
CREATE INDEX oauth_sign_ins_by_expiry ON oauth_sign_ins (expires_at);
CREATE INDEX oauth_sign_ins_by_revocation ON oauth_sign_ins (revoked_at);

CREATE TABLE oauth_tokens (
  hash       BYTEA PRIMARY KEY,
  sign_in    TEXT COLLATE "C" NOT NULL,
  issued_at  BIGINT NOT NULL,
  expires_at BIGINT NOT NULL
);
CREATE INDEX oauth_tokens_by_sign_in ON oauth_tokens (sign_in, issued_at);
CREATE INDEX oauth_tokens_by_expiry ON oauth_tokens (expires_at);
