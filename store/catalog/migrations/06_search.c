#include "store/catalog/migrations/migrations.h"

const char add_search[] =
	"ALTER TABLE submissions ADD is_imported SMALLINT NOT NULL DEFAULT 0;"
	"CREATE INDEX crashes_by_group ON crashes (group_number, number);"

	// See store/groups.h.
	"ALTER TABLE crash_groups ADD expired BIGINT NOT NULL DEFAULT 0;"
	"ALTER TABLE crash_groups ADD merged_into BIGINT;" // a group that is not itself merged
	"ALTER TABLE crash_groups ADD status TEXT NOT NULL DEFAULT 'open';"
	"ALTER TABLE crash_groups ADD fixed_in TEXT;"
	"ALTER TABLE crash_groups ADD regressed BIGINT;" // when, if that is why it is open
	"ALTER TABLE crash_groups ADD assignee TEXT;"
	"ALTER TABLE crash_groups ADD link TEXT;"
	"CREATE INDEX crash_groups_by_merge ON crash_groups (merged_into)"
	"  WHERE merged_into IS NOT NULL;"
	"CREATE TABLE former_groups ("
	"  number " NUMBER_KEY ","
	"  successor BIGINT NOT NULL REFERENCES crash_groups ON DELETE CASCADE);"
	"CREATE INDEX former_groups_by_successor ON former_groups (successor);";
