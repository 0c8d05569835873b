#include "store/catalog/migrations/migrations.h"

const char add_workflow[] =
	// See store/history.h.
	"CREATE TABLE history ("
	"  number " SERIAL_KEY ","
	"  happened BIGINT NOT NULL,"
	"  actor TEXT,"
	"  action TEXT NOT NULL,"
	"  group_number BIGINT,"
	"  crash_id TEXT,"
	"  detail TEXT);"
	"CREATE INDEX history_by_group ON history (group_number) WHERE group_number IS NOT NULL;"
	"CREATE INDEX history_by_crash ON history (crash_id) WHERE crash_id IS NOT NULL;";
