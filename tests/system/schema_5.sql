-- The catalog's schema 5, as the server that was released with it created it. Never edit this.
CREATE TABLE migrations (version BIGINT PRIMARY KEY);
CREATE TABLE crashes (number INTEGER PRIMARY KEY AUTOINCREMENT, id TEXT NOT NULL UNIQUE, resends
  BIGINT NOT NULL DEFAULT 0, received BIGINT NOT NULL, state TEXT NOT NULL, error TEXT, crashed_at
  BIGINT NOT NULL, signature TEXT, product TEXT, version TEXT, install_id TEXT, report_id TEXT,
  group_number BIGINT, size BIGINT NOT NULL DEFAULT 0, capped BIGINT NOT NULL DEFAULT 0);
CREATE TABLE resend_keys (resend_key BYTEA PRIMARY KEY, crash BIGINT NOT NULL REFERENCES crashes ON
  DELETE CASCADE, is_report_id SMALLINT NOT NULL) WITHOUT ROWID;
CREATE INDEX resend_keys_by_crash ON resend_keys (crash);
CREATE TABLE submissions (crash INTEGER PRIMARY KEY REFERENCES crashes ON DELETE CASCADE,
  annotations BYTEA NOT NULL, warnings BYTEA NOT NULL, sender TEXT, pinned_product TEXT);
CREATE TABLE crash_files (crash BIGINT NOT NULL REFERENCES crashes ON DELETE CASCADE, ordinal BIGINT
  NOT NULL, name TEXT NOT NULL, size BIGINT NOT NULL, blob_key TEXT, packed BYTEA, PRIMARY KEY
  (crash, ordinal));
CREATE TABLE reports (crash INTEGER PRIMARY KEY REFERENCES crashes ON DELETE CASCADE, packed BYTEA
  NOT NULL);
CREATE TABLE lookups (crash BIGINT NOT NULL REFERENCES crashes ON DELETE CASCADE, symbol_key BYTEA
  NOT NULL, answer BIGINT NOT NULL, PRIMARY KEY (crash, symbol_key)) WITHOUT ROWID;
CREATE INDEX lookups_by_answer ON lookups (symbol_key, answer);
CREATE TABLE modules (number INTEGER PRIMARY KEY AUTOINCREMENT, module_id TEXT NOT NULL UNIQUE,
  files_hash TEXT NOT NULL, index_version BIGINT NOT NULL, warnings BYTEA NOT NULL, error TEXT,
  is_companion SMALLINT NOT NULL DEFAULT 0, changes BIGINT NOT NULL DEFAULT 0, dwp_share BIGINT NOT
  NULL DEFAULT 0, contents BIGINT NOT NULL DEFAULT 0);
CREATE TABLE symbol_files (number INTEGER PRIMARY KEY AUTOINCREMENT, module BIGINT NOT NULL
  REFERENCES modules ON DELETE CASCADE, sha256 TEXT NOT NULL UNIQUE, blob_key TEXT NOT NULL, name
  TEXT NOT NULL, size BIGINT NOT NULL, uploaded BIGINT NOT NULL, code_id TEXT, debug_id TEXT, arch
  TEXT, has_unwind_tables SMALLINT NOT NULL, has_names SMALLINT NOT NULL, has_lines SMALLINT NOT
  NULL, has_inlines SMALLINT NOT NULL DEFAULT 0, form TEXT NOT NULL DEFAULT 'elf', upstream TEXT,
  converted_from TEXT);
CREATE INDEX symbol_files_by_module ON symbol_files (module, sha256);
CREATE TABLE symbol_keys (symbol_key BYTEA NOT NULL, module BIGINT NOT NULL REFERENCES modules ON
  DELETE CASCADE, PRIMARY KEY (symbol_key, module)) WITHOUT ROWID;
CREATE INDEX symbol_keys_by_module ON symbol_keys (module);
CREATE TABLE loose_blobs (blob_key TEXT PRIMARY KEY, since BIGINT NOT NULL) WITHOUT ROWID;
CREATE TABLE jobs (number INTEGER PRIMARY KEY AUTOINCREMENT, kind TEXT NOT NULL, subject BIGINT NOT
  NULL, lane BIGINT NOT NULL, created BIGINT NOT NULL, due BIGINT NOT NULL, lease BIGINT NOT NULL
  DEFAULT 0, strikes BIGINT NOT NULL DEFAULT 0, UNIQUE (kind, subject));
CREATE INDEX jobs_by_due ON jobs (lane, due);
CREATE TABLE tokens (name TEXT PRIMARY KEY, role TEXT NOT NULL, sha256 BYTEA NOT NULL, selector
  BIGINT NOT NULL, created BIGINT NOT NULL, product TEXT, may_download SMALLINT NOT NULL DEFAULT 0);
CREATE INDEX tokens_by_selector ON tokens (selector);
CREATE TABLE last_run (version TEXT NOT NULL, index_version BIGINT NOT NULL);
CREATE INDEX symbol_files_by_source ON symbol_files (converted_from);
CREATE INDEX symbol_files_by_code_id ON symbol_files (upper(code_id));
CREATE INDEX symbol_files_by_debug_id ON symbol_files (upper(debug_id));
CREATE TABLE symbol_needs (link BYTEA NOT NULL, file BIGINT NOT NULL REFERENCES symbol_files ON
  DELETE CASCADE, PRIMARY KEY (link, file)) WITHOUT ROWID;
CREATE INDEX symbol_needs_by_file ON symbol_needs (file);
CREATE TABLE symbol_offers (link BYTEA NOT NULL, file BIGINT NOT NULL REFERENCES symbol_files ON
  DELETE CASCADE, PRIMARY KEY (link, file)) WITHOUT ROWID;
CREATE INDEX symbol_offers_by_file ON symbol_offers (file);
CREATE TABLE symbol_labels (file BIGINT NOT NULL REFERENCES symbol_files ON DELETE CASCADE, product
  TEXT NOT NULL, version TEXT NOT NULL, PRIMARY KEY (file, product, version)) WITHOUT ROWID;
CREATE INDEX symbol_labels_by_name ON symbol_labels (product, version);
CREATE TABLE fetches (number INTEGER PRIMARY KEY AUTOINCREMENT, question TEXT NOT NULL UNIQUE,
  debug_id TEXT NOT NULL, build_id TEXT, debug_file TEXT, crash BIGINT REFERENCES crashes ON DELETE
  SET NULL, started BIGINT NOT NULL DEFAULT 0, expires BIGINT NOT NULL);
CREATE INDEX fetches_by_crash ON fetches (crash);
CREATE INDEX fetches_by_start ON fetches (started);
CREATE INDEX fetches_by_expiry ON fetches (expires);
CREATE TABLE crash_groups (number INTEGER PRIMARY KEY AUTOINCREMENT, product TEXT NOT NULL,
  signature TEXT NOT NULL, kept BIGINT NOT NULL DEFAULT 0, dropped BIGINT NOT NULL DEFAULT 0, size
  BIGINT NOT NULL DEFAULT 0, first_seen BIGINT NOT NULL, last_seen BIGINT NOT NULL, heir BIGINT,
  UNIQUE (product, signature));
CREATE TABLE versions (product TEXT NOT NULL, version TEXT NOT NULL, first_received BIGINT NOT NULL,
  PRIMARY KEY (product, version)) WITHOUT ROWID;
CREATE TABLE annotation_keys (name TEXT PRIMARY KEY) WITHOUT ROWID;
CREATE TABLE quota_hours (sender TEXT PRIMARY KEY, started BIGINT NOT NULL, crashes BIGINT NOT NULL,
  size BIGINT NOT NULL, dropped BIGINT NOT NULL, capped BIGINT NOT NULL, new_versions BIGINT NOT
  NULL, new_keys BIGINT NOT NULL, new_groups BIGINT NOT NULL) WITHOUT ROWID;
CREATE TABLE quota_shares (sender TEXT NOT NULL REFERENCES quota_hours ON DELETE CASCADE,
  group_number BIGINT NOT NULL, crashes BIGINT NOT NULL, size BIGINT NOT NULL, PRIMARY KEY (sender,
  group_number)) WITHOUT ROWID;
CREATE TABLE dropped_crashes (number INTEGER PRIMARY KEY AUTOINCREMENT, id TEXT NOT NULL UNIQUE,
  received BIGINT NOT NULL, group_number BIGINT NOT NULL REFERENCES crash_groups ON DELETE CASCADE,
  signature TEXT, version TEXT);
CREATE INDEX dropped_crashes_by_group ON dropped_crashes (group_number);
CREATE TABLE dropped_keys (resend_key BYTEA PRIMARY KEY, crash BIGINT NOT NULL REFERENCES
  dropped_crashes ON DELETE CASCADE) WITHOUT ROWID;
CREATE INDEX dropped_keys_by_crash ON dropped_keys (crash);
CREATE TABLE unstored_items (kind TEXT PRIMARY KEY, total BIGINT NOT NULL) WITHOUT ROWID;
CREATE TABLE staged_files (name TEXT PRIMARY KEY, sender TEXT NOT NULL, blob_key TEXT NOT NULL, size
  BIGINT NOT NULL, expires BIGINT NOT NULL) WITHOUT ROWID;
CREATE INDEX staged_files_by_expiry ON staged_files (expires);
CREATE INDEX staged_files_by_sender ON staged_files (sender, expires, size);
CREATE TABLE upload_tickets (hash TEXT PRIMARY KEY, token TEXT REFERENCES tokens ON DELETE CASCADE,
  is_used SMALLINT NOT NULL DEFAULT 0, expires BIGINT NOT NULL) WITHOUT ROWID;
CREATE INDEX upload_tickets_by_expiry ON upload_tickets (expires);
CREATE TABLE assemblies (number INTEGER PRIMARY KEY AUTOINCREMENT, id TEXT NOT NULL UNIQUE, sender
  TEXT NOT NULL, sha1 TEXT NOT NULL, chunk_count BIGINT NOT NULL, name TEXT, product TEXT, state
  BIGINT NOT NULL DEFAULT 0, detail TEXT, expires BIGINT);
CREATE INDEX assemblies_by_expiry ON assemblies (expires);
CREATE INDEX assemblies_by_sender ON assemblies (sender, chunk_count);
CREATE TABLE assembly_chunks (assembly BIGINT NOT NULL REFERENCES assemblies ON DELETE CASCADE,
  ordinal BIGINT NOT NULL, chunk TEXT NOT NULL, PRIMARY KEY (assembly, ordinal)) WITHOUT ROWID;
CREATE INDEX assembly_chunks_by_chunk ON assembly_chunks (chunk);
CREATE TABLE symbol_sha1s (sha1 TEXT NOT NULL, file BIGINT NOT NULL REFERENCES symbol_files ON
  DELETE CASCADE, yield BIGINT NOT NULL, PRIMARY KEY (sha1, file)) WITHOUT ROWID;
CREATE INDEX symbol_sha1s_by_file ON symbol_sha1s (file);
INSERT INTO migrations VALUES (1), (2), (3), (4), (5);
INSERT INTO last_run VALUES ('0.2.0', 7);
