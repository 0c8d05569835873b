#include "store/catalog/migrations/migrations.h"

// One row: the build that last opened the store. See store/jobs/upgrade.h.
const char add_last_run[] =
	"CREATE TABLE last_run (version TEXT NOT NULL, index_version BIGINT NOT NULL);";
