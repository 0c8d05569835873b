#include "store/catalog/schema.h"

#include "store/catalog/migrations/migrations.h"

#include <inttypes.h>

static const char *const migrations[] = {
	first_schema,	       add_last_run,	   add_links_labels_and_fetches,
	add_groups_and_quotas, add_staged_uploads, add_search,
	add_workflow,	       add_housekeeping,   add_web,
};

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
