-- +goose Up
-- A large result is stored once, in pieces that are numbered from its seq. Any
-- number of executions may name it, by that number made negative in result_seq.
CREATE TABLE large_results (
  seq     INTEGER PRIMARY KEY,
  pieces  INTEGER NOT NULL,
  used_at INTEGER NOT NULL -- the end of the last of those executions
);
CREATE INDEX large_results_by_use ON large_results (used_at);
CREATE TABLE pieces (seq INTEGER PRIMARY KEY, data BLOB NOT NULL);
