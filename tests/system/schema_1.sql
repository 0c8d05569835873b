-- The catalog's schema 1, as the server that was released with it created it. Never edit this.
CREATE TABLE migrations (version BIGINT PRIMARY KEY);
CREATE TABLE crashes (
  number INTEGER PRIMARY KEY AUTOINCREMENT,
  id TEXT NOT NULL UNIQUE,
  resends BIGINT NOT NULL DEFAULT 0,
  received BIGINT NOT NULL,
  state TEXT NOT NULL,
  error TEXT,
  crashed_at BIGINT NOT NULL,
  signature TEXT,
  product TEXT,
  version TEXT,
  install_id TEXT,
  report_id TEXT);
CREATE TABLE resend_keys (
  resend_key BYTEA PRIMARY KEY,
  crash BIGINT NOT NULL REFERENCES crashes ON DELETE CASCADE,
  is_report_id SMALLINT NOT NULL) WITHOUT ROWID;
CREATE INDEX resend_keys_by_crash ON resend_keys (crash);
CREATE TABLE submissions (
  crash INTEGER PRIMARY KEY REFERENCES crashes ON DELETE CASCADE,
  annotations BYTEA NOT NULL,
  warnings BYTEA NOT NULL);
CREATE TABLE crash_files (
  crash BIGINT NOT NULL REFERENCES crashes ON DELETE CASCADE,
  ordinal BIGINT NOT NULL,
  name TEXT NOT NULL,
  size BIGINT NOT NULL,
  blob_key TEXT,
  packed BYTEA,
  PRIMARY KEY (crash, ordinal));
CREATE TABLE reports (
  crash INTEGER PRIMARY KEY REFERENCES crashes ON DELETE CASCADE,
  packed BYTEA NOT NULL);
CREATE TABLE lookups (
  crash BIGINT NOT NULL REFERENCES crashes ON DELETE CASCADE,
  symbol_key BYTEA NOT NULL,
  answer BIGINT NOT NULL,
  PRIMARY KEY (crash, symbol_key)) WITHOUT ROWID;
CREATE INDEX lookups_by_answer ON lookups (symbol_key, answer);
CREATE TABLE modules (
  number INTEGER PRIMARY KEY AUTOINCREMENT,
  module_id TEXT NOT NULL UNIQUE,
  files_hash TEXT NOT NULL,
  index_version BIGINT NOT NULL,
  warnings BYTEA NOT NULL,
  error TEXT);
CREATE TABLE symbol_files (
  number INTEGER PRIMARY KEY AUTOINCREMENT,
  module BIGINT NOT NULL REFERENCES modules ON DELETE CASCADE,
  sha256 TEXT NOT NULL UNIQUE,
  blob_key TEXT NOT NULL,
  name TEXT NOT NULL,
  size BIGINT NOT NULL,
  uploaded BIGINT NOT NULL,
  code_id TEXT,
  debug_id TEXT,
  arch TEXT,
  has_unwind_tables SMALLINT NOT NULL,
  has_names SMALLINT NOT NULL,
  has_lines SMALLINT NOT NULL);
CREATE INDEX symbol_files_by_module ON symbol_files (module, sha256);
CREATE TABLE symbol_keys (
  symbol_key BYTEA NOT NULL,
  module BIGINT NOT NULL REFERENCES modules ON DELETE CASCADE,
  PRIMARY KEY (symbol_key, module)) WITHOUT ROWID;
CREATE INDEX symbol_keys_by_module ON symbol_keys (module);
CREATE TABLE loose_blobs (
  blob_key TEXT PRIMARY KEY,
  since BIGINT NOT NULL) WITHOUT ROWID;
CREATE TABLE jobs (
  number INTEGER PRIMARY KEY AUTOINCREMENT,
  kind TEXT NOT NULL,
  subject BIGINT NOT NULL,
  lane BIGINT NOT NULL,
  created BIGINT NOT NULL,
  due BIGINT NOT NULL,
  lease BIGINT NOT NULL DEFAULT 0,
  strikes BIGINT NOT NULL DEFAULT 0,
  UNIQUE (kind, subject));
CREATE INDEX jobs_by_due ON jobs (lane, due);
CREATE TABLE tokens (
  name TEXT PRIMARY KEY,
  role TEXT NOT NULL,
  sha256 BYTEA NOT NULL,
  selector BIGINT NOT NULL,
  created BIGINT NOT NULL);
CREATE INDEX tokens_by_selector ON tokens (selector);
INSERT INTO migrations VALUES (1);
