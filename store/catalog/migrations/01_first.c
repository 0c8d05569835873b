#include "store/catalog/migrations/migrations.h"

// Times are Unix milliseconds. "Packed" bytes are one zstd frame, and lists of strings are as
// store/string_pack.h has them. All that is known of a crash hangs from its row in `crashes`, and
// no blob has two owners, so deleting that row and its blobs erases it.
const char first_schema[] =
	// Kept narrow, for lists and searches. What is bulky has tables of its own.
	"CREATE TABLE crashes ("
	"  number " SERIAL_KEY ","
	"  id TEXT NOT NULL UNIQUE,"
	"  resends BIGINT NOT NULL DEFAULT 0,"
	"  received BIGINT NOT NULL,"
	"  state TEXT NOT NULL," // queued, processed or failed
	"  error TEXT,"
	"  crashed_at BIGINT NOT NULL,"
	"  signature TEXT,"
	"  product TEXT,"
	"  version TEXT,"
	"  install_id TEXT,"
	"  report_id TEXT);"

	// Hashes by which a crash is known when it comes again; see store/filing.c.
	"CREATE TABLE resend_keys ("
	"  resend_key BYTEA PRIMARY KEY,"
	"  crash BIGINT NOT NULL REFERENCES crashes ON DELETE CASCADE,"
	"  is_report_id SMALLINT NOT NULL)" CLUSTERED ";"
	"CREATE INDEX resend_keys_by_crash ON resend_keys (crash);"

	// What came beside the files.
	"CREATE TABLE submissions ("
	"  crash " NUMBER_KEY " REFERENCES crashes ON DELETE CASCADE,"
	"  annotations BYTEA NOT NULL," // key, value, key, value...
	"  warnings BYTEA NOT NULL);"

	"CREATE TABLE crash_files ("
	"  crash BIGINT NOT NULL REFERENCES crashes ON DELETE CASCADE,"
	"  ordinal BIGINT NOT NULL," // 0 is the snapshot, and the rest are attachments
	"  name TEXT NOT NULL,"
	"  size BIGINT NOT NULL,"
	"  blob_key TEXT," // or, if this is NULL, the file is small and lies here:
	"  packed BYTEA,"
	"  PRIMARY KEY (crash, ordinal));"

	"CREATE TABLE reports ("
	"  crash " NUMBER_KEY " REFERENCES crashes ON DELETE CASCADE,"
	"  packed BYTEA NOT NULL);" // the members of a JSON object, without its braces

	// Each key that processing asked for, and a hash of the answer: 0 if nothing was held.
	"CREATE TABLE lookups ("
	"  crash BIGINT NOT NULL REFERENCES crashes ON DELETE CASCADE,"
	"  symbol_key BYTEA NOT NULL,"
	"  answer BIGINT NOT NULL,"
	"  PRIMARY KEY (crash, symbol_key))" CLUSTERED ";"
	"CREATE INDEX lookups_by_answer ON lookups (symbol_key, answer);"

	"CREATE TABLE modules ("
	"  number " SERIAL_KEY ","
	"  module_id TEXT NOT NULL UNIQUE,"
	"  files_hash TEXT NOT NULL," // of all its files, which names its index
	"  index_version BIGINT NOT NULL,"
	"  warnings BYTEA NOT NULL,"
	"  error TEXT);" // why its index, once lost, could not be built again

	"CREATE TABLE symbol_files ("
	"  number " SERIAL_KEY ","
	"  module BIGINT NOT NULL REFERENCES modules ON DELETE CASCADE,"
	"  sha256 TEXT NOT NULL UNIQUE,"
	"  blob_key TEXT NOT NULL,"
	"  name TEXT NOT NULL,"
	"  size BIGINT NOT NULL,"
	"  uploaded BIGINT NOT NULL,"
	"  code_id TEXT,"
	"  debug_id TEXT,"
	"  arch TEXT,"
	"  has_unwind_tables SMALLINT NOT NULL,"
	"  has_names SMALLINT NOT NULL,"
	"  has_lines SMALLINT NOT NULL);"
	"CREATE INDEX symbol_files_by_module ON symbol_files (module, sha256);"

	"CREATE TABLE symbol_keys ("
	"  symbol_key BYTEA NOT NULL,"
	"  module BIGINT NOT NULL REFERENCES modules ON DELETE CASCADE,"
	"  PRIMARY KEY (symbol_key, module))" CLUSTERED ";"
	"CREATE INDEX symbol_keys_by_module ON symbol_keys (module);"

	// Blobs that may exist but have no owner: not yet, or not any more.
	"CREATE TABLE loose_blobs ("
	"  blob_key TEXT PRIMARY KEY,"
	"  since BIGINT NOT NULL)" CLUSTERED ";"

	"CREATE TABLE jobs ("
	"  number " SERIAL_KEY ","
	"  kind TEXT NOT NULL,"
	"  subject BIGINT NOT NULL,"
	"  lane BIGINT NOT NULL,"
	"  created BIGINT NOT NULL,"
	"  due BIGINT NOT NULL,"	     // while it is leased, the lease's end
	"  lease BIGINT NOT NULL DEFAULT 0," // rises with every claim
	"  strikes BIGINT NOT NULL DEFAULT 0,"
	"  UNIQUE (kind, subject));"
	"CREATE INDEX jobs_by_due ON jobs (lane, due);"

	"CREATE TABLE tokens ("
	"  name TEXT PRIMARY KEY,"
	"  role TEXT NOT NULL,"
	"  sha256 BYTEA NOT NULL,"
	"  selector BIGINT NOT NULL," // the first 64 bits of that
	"  created BIGINT NOT NULL);"
	"CREATE INDEX tokens_by_selector ON tokens (selector);";
