#include "store/catalog/schema.h"

#include "store/catalog/migrations/migrations.h"

#include <inttypes.h>

static const char *const migrations[] = {
	first_schema,	       add_last_run,	   add_links_labels_and_fetches,
	add_groups_and_quotas, add_staged_uploads, add_search,
	add_workflow,	       add_housekeeping,   add_web,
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

bool schema_refuse_newer(const char *path, struct error *err)
{
	struct error fault = { 0 };
	struct db *db = db_open_to(DB_PEEK, path, &fault);
	if (db) {
		schema_version(db);
		db_end(db, &fault);
	}
	db_close(db);
	if (fault.code != ERR_UNSUPPORTED)
		return true;
	*err = fault;
	return false;
}

bool schema_migrate(struct db *db, struct error *err)
{
	db_begin_write(db, true);
	db_script(db, "CREATE TABLE IF NOT EXISTS migrations (version BIGINT PRIMARY KEY)");
	for (int64_t version = schema_version(db); version < schema_latest(); version++) {
		db_script(db, migrations[version]);
		db_run(db, "INSERT INTO migrations VALUES ($1)", sql_int(version + 1));
	}
	return db_end(db, err);
}
