#include "store/catalog/migrations/migrations.h"

// A companion, such as a .dwo, is held as a module of its own that has no keys and no index.
const char add_links_labels_and_fetches[] =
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
