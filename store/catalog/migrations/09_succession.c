#include "store/catalog/migrations/migrations.h"

const char add_succession[] =
	// How many of its kept crashes can never leave it, as their dumps have expired.
	"ALTER TABLE crash_groups ADD dumpless BIGINT NOT NULL DEFAULT 0;"
	"UPDATE crash_groups AS g SET dumpless = (SELECT count(*) FROM crashes c"
	"  WHERE group_number = g.number"
	"  AND NOT EXISTS (SELECT 1 FROM crash_files WHERE crash = c.number));"

	// See store/versions.c.
	"ALTER TABLE versions ADD stem TEXT NOT NULL DEFAULT '';"
	"UPDATE versions SET stem = lower(substr(version, 1, 7))"
	"  WHERE version NOT LIKE '%@%' AND version NOT LIKE '%-dirty';"
	"CREATE INDEX versions_by_stem ON versions (product, stem, first_received);"

	// See store/deletion.c.
	"CREATE INDEX crash_groups_by_fix ON crash_groups (coalesce(fixed_in, fixed_after))"
	"  WHERE coalesce(fixed_in, fixed_after) IS NOT NULL;";
