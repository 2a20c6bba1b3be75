-- +goose Up
-- The console's forms that have been sent, so that none acts twice on any host.
CREATE TABLE forms (
  id            TEXT PRIMARY KEY,
  sent_at       INTEGER NOT NULL,
  answer        BLOB, -- encrypted for one sign-in; NULL until there is one
  secret_answer BLOB  -- the same with a new key in it, which is soon erased
);
CREATE INDEX forms_by_time ON forms (sent_at);
CREATE INDEX forms_with_secrets ON forms (sent_at) WHERE secret_answer IS NOT NULL;
