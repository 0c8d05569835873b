#include "store/catalog/postgres/tables.h"

#include "store/catalog/postgres/locks.h"
#include "store/catalog/schema.h"

// A small table whose rows keep changing is cleaned by their count, and without pauses.
#define BUSY                                                                            \
	" SET (autovacuum_vacuum_scale_factor = 0, autovacuum_vacuum_threshold = 1000," \
	" autovacuum_vacuum_cost_delay = 0, vacuum_truncate = false);"

static const char additions[] =
	// One row. See pairing.h and migration.h in store/cluster/.
	"CREATE TABLE shared_store ("
	"  identity TEXT NOT NULL,"
	"  is_paired SMALLINT NOT NULL DEFAULT 0,"
	"  edition BIGINT NOT NULL DEFAULT 1,"
	"  source BIGINT," // the identity of the catalog that was moved into it, if one was
	"  source_state TEXT,"
	"  is_moving SMALLINT NOT NULL DEFAULT 0,"
	"  moved_tables BIGINT NOT NULL DEFAULT 0,"
	"  moved_rows BIGINT NOT NULL DEFAULT 0);"
	"INSERT INTO shared_store VALUES (gen_random_uuid());"

	// See leases.c.
	"ALTER TABLE jobs ADD lease_end BIGINT NOT NULL DEFAULT 0,"
	"  ADD holder INT NOT NULL DEFAULT 0;"
	// A queue is often found empty. Every plan then costs the same, even one that reads a whole
	// index to find a number. The condition keeps this one to the queries that name a lane.
	"DROP INDEX jobs_by_due;"
	"CREATE INDEX jobs_by_due ON jobs (lane, due, number) WHERE lane IS NOT NULL;"

	// See store/blobs/remote.c.
	"ALTER TABLE loose_blobs ADD holder INT NOT NULL DEFAULT " THIS_NODE ";"
	"CREATE FUNCTION adopt_blob(key text) RETURNS void LANGUAGE plpgsql AS $$ BEGIN"
	"  DELETE FROM loose_blobs WHERE blob_key = key AND since <> " CONDEMNED ";"
	"  IF NOT FOUND THEN RAISE 'this node was cut off while it stored a file'; END IF;"
	" END $$;"
	"CREATE INDEX crash_files_by_blob ON crash_files USING hash (blob_key);"
	"CREATE INDEX symbol_files_by_blob ON symbol_files USING hash (blob_key);"
	"CREATE INDEX staged_files_by_blob ON staged_files USING hash (blob_key);"

	// Two long signatures do not fit an index's entry.
	"ALTER TABLE batch_moves DROP CONSTRAINT batch_moves_pkey;"
	"CREATE INDEX batch_moves_by_batch ON batch_moves (batch, product, old_signature);"

	// These are packed already, or written too often to be worth it.
	"ALTER TABLE reports ALTER packed SET STORAGE EXTERNAL;"
	"ALTER TABLE crash_files ALTER packed SET STORAGE EXTERNAL;"
	"ALTER TABLE ledger ALTER lines SET STORAGE EXTERNAL;"

	"ALTER TABLE jobs" BUSY "ALTER TABLE loose_blobs" BUSY "ALTER TABLE ledger" BUSY;

void tables_update(struct db *db)
{
	bool is_new = db_int(db, "SELECT to_regclass('shared_store') IS NULL");
	if (is_new && db_int(db, "SELECT 1 FROM pg_tables WHERE schemaname = current_schema()")) {
		struct error err;
		error_set(&err, ERR_CONFLICT,
			  "the database has tables that are not Unspool's; give it one of its own");
		db_fail(db, &err);
	}
	schema_update(db);
	if (is_new)
		db_script(db, additions);
}

void tables_require(struct db *db)
{
	struct error err;
	if (db_int(db, "SELECT to_regclass('shared_store') IS NULL"))
		error_set(&err, ERR_NOT_FOUND, "the database holds no store");
	else if (schema_version(db) < schema_latest())
		error_set(&err, ERR_UNSUPPORTED,
			  "the database is from an older unspoold; start this one on it first");
	else
		return;
	db_fail(db, &err);
}
