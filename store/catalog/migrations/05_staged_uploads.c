#include "store/catalog/migrations/migrations.h"

const char add_staged_uploads[] =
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
