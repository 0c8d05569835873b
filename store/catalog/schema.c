#include "store/catalog/schema.h"

#include <inttypes.h>

// The three phrases that SQLite and PostgreSQL spell differently.
#define SERIAL_KEY "INTEGER PRIMARY KEY AUTOINCREMENT" // 64 bits, and never used again
#define NUMBER_KEY "INTEGER PRIMARY KEY"	       // 64 bits
#define CLUSTERED " WITHOUT ROWID"

// Times are Unix milliseconds. "Packed" bytes are one zstd frame, and lists of strings are as
// store/string_pack.h has them. All that is known of a crash hangs from its row in `crashes`, and
// no blob has two owners, so deleting that row and its blobs erases it.
static const char first_schema[] =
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

// One row: the build that last opened the store. See store/jobs/upgrade.h.
static const char add_last_run[] =
	"CREATE TABLE last_run (version TEXT NOT NULL, index_version BIGINT NOT NULL);";

// A companion, such as a .dwo, is held as a module of its own that has no keys and no index.
static const char add_links_labels_and_fetches[] =
	"ALTER TABLE modules ADD is_companion SMALLINT NOT NULL DEFAULT 0;"
	"ALTER TABLE modules ADD changes BIGINT NOT NULL DEFAULT 0;" // since its index was built
	"ALTER TABLE modules ADD dwp_share BIGINT NOT NULL DEFAULT 0;"
	"ALTER TABLE modules ADD contents BIGINT NOT NULL DEFAULT 0;" // see enum content_bit
	"UPDATE modules SET contents = (SELECT coalesce(max(has_unwind_tables) + 2 * max(has_names)"
	"  + 4 * max(has_lines), 0) FROM symbol_files WHERE module = modules.number);"

	"ALTER TABLE symbol_files ADD has_inlines SMALLINT NOT NULL DEFAULT 0;"
	"ALTER TABLE symbol_files ADD form TEXT NOT NULL DEFAULT 'elf';"
	"ALTER TABLE symbol_files ADD upstream TEXT;"	    // the server that it was fetched from
	"ALTER TABLE symbol_files ADD converted_from TEXT;" // the SHA-256 of a PDB or the like
	"CREATE INDEX symbol_files_by_source ON symbol_files (converted_from);"
	"CREATE INDEX symbol_files_by_code_id ON symbol_files (upper(code_id));"
	"CREATE INDEX symbol_files_by_debug_id ON symbol_files (upper(debug_id));"

	// See store/symbol_links.h.
	"CREATE TABLE symbol_needs ("
	"  link BYTEA NOT NULL,"
	"  file BIGINT NOT NULL REFERENCES symbol_files ON DELETE CASCADE,"
	"  PRIMARY KEY (link, file))" CLUSTERED ";"
	"CREATE INDEX symbol_needs_by_file ON symbol_needs (file);"
	"CREATE TABLE symbol_offers ("
	"  link BYTEA NOT NULL,"
	"  file BIGINT NOT NULL REFERENCES symbol_files ON DELETE CASCADE,"
	"  PRIMARY KEY (link, file))" CLUSTERED ";"
	"CREATE INDEX symbol_offers_by_file ON symbol_offers (file);"

	// One for each way that a file was uploaded; without labels, both are empty.
	"CREATE TABLE symbol_labels ("
	"  file BIGINT NOT NULL REFERENCES symbol_files ON DELETE CASCADE,"
	"  product TEXT NOT NULL,"
	"  version TEXT NOT NULL,"
	"  PRIMARY KEY (file, product, version))" CLUSTERED ";"
	"CREATE INDEX symbol_labels_by_name ON symbol_labels (product, version);"
	"INSERT INTO symbol_labels SELECT number, '', '' FROM symbol_files;"

	// See store/fetches.h.
	"CREATE TABLE fetches ("
	"  number " SERIAL_KEY ","
	"  question TEXT NOT NULL UNIQUE,"
	"  debug_id TEXT NOT NULL,"
	"  build_id TEXT,"
	"  debug_file TEXT,"
	"  crash BIGINT REFERENCES crashes ON DELETE SET NULL," // the first to ask
	"  started BIGINT NOT NULL DEFAULT 0,"			// its last try
	"  expires BIGINT NOT NULL);"
	"CREATE INDEX fetches_by_crash ON fetches (crash);"
	"CREATE INDEX fetches_by_start ON fetches (started);"
	"CREATE INDEX fetches_by_expiry ON fetches (expires);";

static const char add_groups_and_quotas[] =
	"ALTER TABLE tokens ADD product TEXT;"
	"ALTER TABLE tokens ADD may_download SMALLINT NOT NULL DEFAULT 0;"
	"ALTER TABLE submissions ADD sender TEXT;" // see store/quotas.h
	"ALTER TABLE submissions ADD pinned_product TEXT;"

	// See store/groups.h.
	"CREATE TABLE crash_groups ("
	"  number " SERIAL_KEY ","
	"  product TEXT NOT NULL,"
	"  signature TEXT NOT NULL,"
	"  kept BIGINT NOT NULL DEFAULT 0,"
	"  dropped BIGINT NOT NULL DEFAULT 0,"
	"  size BIGINT NOT NULL DEFAULT 0,"
	"  first_seen BIGINT NOT NULL,"
	"  last_seen BIGINT NOT NULL,"
	"  heir BIGINT," // where every crash that left it went; 0 if they parted
	"  UNIQUE (product, signature));"
	"ALTER TABLE crashes ADD group_number BIGINT;" // NULL until it first leaves the queue
	"ALTER TABLE crashes ADD size BIGINT NOT NULL DEFAULT 0;"   // as its group counts it
	"ALTER TABLE crashes ADD capped BIGINT NOT NULL DEFAULT 0;" // see enum novelty
	"UPDATE crashes SET product = substr(product, 1, 256), version = substr(version, 1, 256),"
	"  size = coalesce((SELECT sum(coalesce(length(f.packed), f.size))"
	"    FROM crash_files f WHERE crash = crashes.number), 0) WHERE state <> 'queued';"
	"INSERT INTO crash_groups (product, signature, kept, size, first_seen, last_seen)"
	"  SELECT coalesce(product, ''), coalesce(signature, '(unreadable)'), count(*), sum(size),"
	"  min(crashed_at), max(crashed_at) FROM crashes WHERE state <> 'queued' GROUP BY 1, 2;"
	"UPDATE crashes SET group_number = (SELECT g.number FROM crash_groups g"
	"  WHERE g.product = coalesce(crashes.product, '')"
	"  AND g.signature = coalesce(crashes.signature, '(unreadable)')) WHERE state <> 'queued';"

	// See store/quotas.h.
	"CREATE TABLE versions ("
	"  product TEXT NOT NULL,"
	"  version TEXT NOT NULL,"
	"  first_received BIGINT NOT NULL,"
	"  PRIMARY KEY (product, version))" CLUSTERED ";"
	"INSERT INTO versions SELECT coalesce(product, ''), coalesce(version, ''), min(received)"
	"  FROM crashes WHERE state <> 'queued' GROUP BY 1, 2;"
	"CREATE TABLE annotation_keys (name TEXT PRIMARY KEY)" CLUSTERED ";"
	"CREATE TABLE quota_hours ("
	"  sender TEXT PRIMARY KEY,"
	"  started BIGINT NOT NULL,"
	"  crashes BIGINT NOT NULL,"
	"  size BIGINT NOT NULL,"
	"  dropped BIGINT NOT NULL,"
	"  capped BIGINT NOT NULL,"
	"  new_versions BIGINT NOT NULL,"
	"  new_keys BIGINT NOT NULL,"
	"  new_groups BIGINT NOT NULL)" CLUSTERED ";"
	"CREATE TABLE quota_shares ("
	"  sender TEXT NOT NULL REFERENCES quota_hours ON DELETE CASCADE,"
	"  group_number BIGINT NOT NULL,"
	"  crashes BIGINT NOT NULL,"
	"  size BIGINT NOT NULL,"
	"  PRIMARY KEY (sender, group_number))" CLUSTERED ";"

	// See store/dropped.h.
	"CREATE TABLE dropped_crashes ("
	"  number " SERIAL_KEY ","
	"  id TEXT NOT NULL UNIQUE,"
	"  received BIGINT NOT NULL,"
	"  group_number BIGINT NOT NULL REFERENCES crash_groups ON DELETE CASCADE,"
	"  signature TEXT," // if it is not its group's
	"  version TEXT);"
	"CREATE INDEX dropped_crashes_by_group ON dropped_crashes (group_number);"
	"CREATE TABLE dropped_keys ("
	"  resend_key BYTEA PRIMARY KEY,"
	"  crash BIGINT NOT NULL REFERENCES dropped_crashes ON DELETE CASCADE)" CLUSTERED ";"
	"CREATE INDEX dropped_keys_by_crash ON dropped_keys (crash);"

	"CREATE TABLE unstored_items (kind TEXT PRIMARY KEY, total BIGINT NOT NULL)" CLUSTERED ";";

static const char add_staged_uploads[] =
	// See store/staging.h.
	"CREATE TABLE staged_files ("
	"  name TEXT PRIMARY KEY,"
	"  sender TEXT NOT NULL,"
	"  blob_key TEXT NOT NULL,"
	"  size BIGINT NOT NULL,"
	"  expires BIGINT NOT NULL)" CLUSTERED ";"
	"CREATE INDEX staged_files_by_expiry ON staged_files (expires);"
	"CREATE INDEX staged_files_by_sender ON staged_files (sender, expires, size);"

	// See store/tickets.h.
	"CREATE TABLE upload_tickets ("
	"  hash TEXT PRIMARY KEY," // which also names its staged file
	"  token TEXT REFERENCES tokens ON DELETE CASCADE,"
	"  is_used SMALLINT NOT NULL DEFAULT 0,"
	"  expires BIGINT NOT NULL)" CLUSTERED ";"
	"CREATE INDEX upload_tickets_by_expiry ON upload_tickets (expires);"

	// See store/assemblies.h.
	"CREATE TABLE assemblies ("
	"  number " SERIAL_KEY ","
	"  id TEXT NOT NULL UNIQUE,"
	"  sender TEXT NOT NULL,"
	"  sha1 TEXT NOT NULL,"
	"  chunk_count BIGINT NOT NULL,"
	"  name TEXT,"
	"  product TEXT,"
	"  state BIGINT NOT NULL DEFAULT 0,"
	"  detail TEXT,"
	"  expires BIGINT);" // NULL while it runs
	"CREATE INDEX assemblies_by_expiry ON assemblies (expires);"
	"CREATE INDEX assemblies_by_sender ON assemblies (sender, chunk_count);"
	"CREATE TABLE assembly_chunks ("
	"  assembly BIGINT NOT NULL REFERENCES assemblies ON DELETE CASCADE,"
	"  ordinal BIGINT NOT NULL,"
	"  chunk TEXT NOT NULL,"
	"  PRIMARY KEY (assembly, ordinal))" CLUSTERED ";"
	"CREATE INDEX assembly_chunks_by_chunk ON assembly_chunks (chunk);"

	// See store/symbol_sha1s.h.
	"CREATE TABLE symbol_sha1s ("
	"  sha1 TEXT NOT NULL,"
	"  file BIGINT NOT NULL REFERENCES symbol_files ON DELETE CASCADE,"
	"  yield BIGINT NOT NULL,"
	"  PRIMARY KEY (sha1, file))" CLUSTERED ";"
	"CREATE INDEX symbol_sha1s_by_file ON symbol_sha1s (file);";

// A released migration never changes. Add another.
static const char *const migrations[] = { first_schema, add_last_run, add_links_labels_and_fetches,
					  add_groups_and_quotas, add_staged_uploads };

bool schema_migrate(struct db *db, struct error *err)
{
	int64_t latest = COUNT_OF(migrations);
	db_begin_write(db, true);
	db_script(db, "CREATE TABLE IF NOT EXISTS migrations (version BIGINT PRIMARY KEY)");
	int64_t version = db_int(db, "SELECT max(version) FROM migrations WHERE version > 0");
	if (version > latest) {
		error_set(err, ERR_UNSUPPORTED,
			  "the catalog has schema version %" PRId64
			  ", and this unspoold knows up to "
			  "%" PRId64 "; run the newer unspoold that wrote it",
			  version, latest);
		db_fail(db, err);
	}
	for (; version < latest; version++) {
		db_script(db, migrations[version]);
		db_run(db, "INSERT INTO migrations VALUES ($1)", sql_int(version + 1));
	}
	return db_end(db, err);
}
