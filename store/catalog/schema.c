#include "store/catalog/schema.h"

#include "store/catalog/migrations/migrations.h"

#include <inttypes.h>

static const char *const migrations[] = {
	first_schema,	       add_last_run,	   add_links_labels_and_fetches,
	add_groups_and_quotas, add_staged_uploads, add_search,
	add_workflow,	       add_housekeeping,   add_web,
	add_packed_blobs,
};

int64_t schema_latest(void)
{
	return COUNT_OF(migrations);
}

int64_t schema_version(struct db *db)
{
	int64_t version = db_int(db, "SELECT max(version) FROM migrations WHERE version > 0");
	if (version > schema_latest()) {
		struct error err;
		error_set(&err, ERR_UNSUPPORTED,
			  "the catalog has schema version %" PRId64
			  ", and this unspoold knows up to "
			  "%" PRId64 "; run the newer unspoold that wrote it",
			  version, schema_latest());
		db_fail(db, &err);
	}
	return version;
}

void schema_update(struct db *db)
{
	db_script(db, "CREATE TABLE IF NOT EXISTS migrations (version BIGINT PRIMARY KEY)");
	for (int64_t version = schema_version(db); version < schema_latest(); version++) {
		db_script(db, migrations[version]);
		db_run(db, "INSERT INTO migrations VALUES ($1)", sql_int(version + 1));
	}
}

bool schema_migrate(struct db *db, struct error *err)
{
	db_begin_write(db, true);
	schema_update(db);
	return db_end(db, err);
}
