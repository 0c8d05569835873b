#include "store/catalog/migrations/migrations.h"

const char add_groups_and_quotas[] =
	"ALTER TABLE tokens ADD product TEXT;"
	"ALTER TABLE tokens ADD may_download SMALLINT NOT NULL DEFAULT 0;"
	"ALTER TABLE submissions ADD sender TEXT;" // see store/quotas.h
	"ALTER TABLE submissions ADD pinned_product TEXT;"

	// See store/groups.h.
	"CREATE TABLE crash_groups ("
	"  number " SERIAL_KEY ","
	"  product TEXT NOT NULL,"
	"  signature TEXT NOT NULL,"
	"  kept BIGINT NOT NULL DEFAULT 0,"
	"  dropped BIGINT NOT NULL DEFAULT 0,"
	"  size BIGINT NOT NULL DEFAULT 0,"
	"  first_seen BIGINT NOT NULL,"
	"  last_seen BIGINT NOT NULL,"
	"  heir BIGINT," // where every crash that left it went; 0 if they parted
	"  UNIQUE (product, signature));"
	"ALTER TABLE crashes ADD group_number BIGINT;" // NULL until it first leaves the queue
	"ALTER TABLE crashes ADD size BIGINT NOT NULL DEFAULT 0;"   // as its group counts it
	"ALTER TABLE crashes ADD capped BIGINT NOT NULL DEFAULT 0;" // see enum novelty
	"UPDATE crashes SET product = substr(product, 1, 256), version = substr(version, 1, 256),"
	"  size = coalesce((SELECT sum(coalesce(length(f.packed), f.size))"
	"    FROM crash_files f WHERE crash = crashes.number), 0) WHERE state <> 'queued';"
	"INSERT INTO crash_groups (product, signature, kept, size, first_seen, last_seen)"
	"  SELECT coalesce(product, ''), coalesce(signature, '(unreadable)'), count(*), sum(size),"
	"  min(crashed_at), max(crashed_at) FROM crashes WHERE state <> 'queued' GROUP BY 1, 2;"
	"UPDATE crashes SET group_number = (SELECT g.number FROM crash_groups g"
	"  WHERE g.product = coalesce(crashes.product, '')"
	"  AND g.signature = coalesce(crashes.signature, '(unreadable)')) WHERE state <> 'queued';"

	// See store/quotas.h.
	"CREATE TABLE versions ("
	"  product TEXT NOT NULL,"
	"  version TEXT NOT NULL,"
	"  first_received BIGINT NOT NULL,"
	"  PRIMARY KEY (product, version))" CLUSTERED ";"
	"INSERT INTO versions SELECT coalesce(product, ''), coalesce(version, ''), min(received)"
	"  FROM crashes WHERE state <> 'queued' GROUP BY 1, 2;"
	"CREATE TABLE annotation_keys (name TEXT PRIMARY KEY)" CLUSTERED ";"
	"CREATE TABLE quota_hours ("
	"  sender TEXT PRIMARY KEY,"
	"  started BIGINT NOT NULL,"
	"  crashes BIGINT NOT NULL,"
	"  size BIGINT NOT NULL,"
	"  dropped BIGINT NOT NULL,"
	"  capped BIGINT NOT NULL,"
	"  new_versions BIGINT NOT NULL,"
	"  new_keys BIGINT NOT NULL,"
	"  new_groups BIGINT NOT NULL)" CLUSTERED ";"
	"CREATE TABLE quota_shares ("
	"  sender TEXT NOT NULL REFERENCES quota_hours ON DELETE CASCADE,"
	"  group_number BIGINT NOT NULL,"
	"  crashes BIGINT NOT NULL,"
	"  size BIGINT NOT NULL,"
	"  PRIMARY KEY (sender, group_number))" CLUSTERED ";"

	// See store/dropped.h.
	"CREATE TABLE dropped_crashes ("
	"  number " SERIAL_KEY ","
	"  id TEXT NOT NULL UNIQUE,"
	"  received BIGINT NOT NULL,"
	"  group_number BIGINT NOT NULL REFERENCES crash_groups ON DELETE CASCADE,"
	"  signature TEXT," // if it is not its group's
	"  version TEXT);"
	"CREATE INDEX dropped_crashes_by_group ON dropped_crashes (group_number);"
	"CREATE TABLE dropped_keys ("
	"  resend_key BYTEA PRIMARY KEY,"
	"  crash BIGINT NOT NULL REFERENCES dropped_crashes ON DELETE CASCADE)" CLUSTERED ";"
	"CREATE INDEX dropped_keys_by_crash ON dropped_keys (crash);"

	"CREATE TABLE unstored_items (kind TEXT PRIMARY KEY, total BIGINT NOT NULL)" CLUSTERED ";";
