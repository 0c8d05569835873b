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
	"CREATE INDEX history_by_crash ON history (crash_id) WHERE crash_id IS NOT NULL;"

	// See store/triage/.
	"ALTER TABLE crash_groups ADD is_triaged SMALLINT NOT NULL DEFAULT 0;"
	"ALTER TABLE crash_groups ADD decided BIGINT;"	  // when somebody last set its status
	"ALTER TABLE crash_groups ADD fixed_after TEXT;"  // its latest version at that time
	"ALTER TABLE crash_groups ADD last_crash BIGINT;" // of any group, at that time
	"ALTER TABLE crash_groups ADD unjudged BIGINT;"	  // NULL unless its state is provisional
	"CREATE TABLE departures ("
	"  origin BIGINT NOT NULL REFERENCES crash_groups ON DELETE CASCADE,"
	"  destination BIGINT NOT NULL," // 0 for those that were erased
	"  crashes BIGINT NOT NULL,"
	"  PRIMARY KEY (origin, destination))" CLUSTERED ";"

	// See store/versions.c.
	"ALTER TABLE versions ADD stem TEXT NOT NULL DEFAULT '';"
	"UPDATE versions SET stem = lower(substr(version, 1, 7))"
	"  WHERE version NOT LIKE '%@%' AND version NOT LIKE '%-dirty';"
	"CREATE INDEX versions_by_stem ON versions (product, stem, first_received);"

	// See store/webhooks/.
	"CREATE TABLE webhooks ("
	"  number " SERIAL_KEY ","
	"  url TEXT NOT NULL,"
	"  base_url TEXT NOT NULL,"
	"  query TEXT NOT NULL,"
	"  secret TEXT," // NULL for Slack's format
	"  events BIGINT NOT NULL,"
	"  spike_window BIGINT NOT NULL,"
	"  spike_minimum BIGINT NOT NULL,"
	"  spike_factor BIGINT NOT NULL,"
	"  created BIGINT NOT NULL,"
	"  spiked BIGINT NOT NULL DEFAULT 0," // when it was last found in a spike
	"  tried BIGINT NOT NULL DEFAULT 0,"
	"  result TEXT,"
	"  failures BIGINT NOT NULL DEFAULT 0," // in a row
	"  rests_until BIGINT NOT NULL DEFAULT 0,"
	"  lost BIGINT NOT NULL DEFAULT 0);"
	"CREATE TABLE alerts ("
	"  number " SERIAL_KEY ","
	"  webhook BIGINT NOT NULL REFERENCES webhooks ON DELETE CASCADE,"
	"  group_number BIGINT NOT NULL REFERENCES crash_groups ON DELETE CASCADE,"
	"  crash BIGINT," // that reopened the group; NULL if the group is new
	"  version TEXT,"
	"  raised BIGINT NOT NULL,"
	"  stirs BIGINT NOT NULL DEFAULT 1);" // crashes since the query was last tried
	"CREATE INDEX alerts_by_group ON alerts (group_number);"
	"CREATE INDEX alerts_stirred ON alerts (webhook) WHERE stirs > 0;"
	"CREATE TABLE messages ("
	"  number " SERIAL_KEY ","
	"  webhook BIGINT NOT NULL REFERENCES webhooks ON DELETE CASCADE,"
	"  id TEXT NOT NULL,"
	"  body BYTEA NOT NULL,"
	"  created BIGINT NOT NULL,"
	"  due BIGINT NOT NULL,"
	"  failures BIGINT NOT NULL DEFAULT 0);"
	"CREATE INDEX messages_by_due ON messages (webhook, due);";
