#include "store/quotas.h"

#include "store/clock.h"

#define HOUR (3600 * SECOND)
#define FIRST_CRASHES 10 // of a group, which are never dropped

#define HOUR_COLUMNS "started, crashes, size, dropped, capped, new_versions, new_keys, new_groups"
// A clock that has been set back must not stretch an hour.
#define IS_RUNNING "started > $1 - $2 AND started < $1 + $2"

const char *const novelty_names[NOVELTY_COUNT] = { "new_versions", "new_keys", "new_groups" };

static struct hour hour_from(const struct rows *row, const char *sender)
{
	return (struct hour){
		.sender = sender,
		.started = column_int(row, 0),
		.kept = { column_int(row, 1), column_int(row, 2) },
		.dropped = column_int(row, 3),
		.capped = column_int(row, 4),
		.novelties = { column_int(row, 5), column_int(row, 6), column_int(row, 7) },
	};
}

struct hour hour_read(struct db *db, const char *sender)
{
	if (!sender)
		return (struct hour){ 0 };
	int64_t now = clock_now();
	struct rows row = db_query(
		db, "SELECT " HOUR_COLUMNS " FROM quota_hours WHERE " IS_RUNNING " AND sender = $3",
		sql_int(now), sql_int(HOUR), sql_text(sender));
	if (rows_next(&row))
		return hour_from(&row, sender);
	db_run(db, "DELETE FROM quota_hours WHERE NOT (" IS_RUNNING ")", sql_int(now),
	       sql_int(HOUR));
	struct hour hour = { .sender = sender, .started = now };
	hour_save(db, &hour);
	return hour;
}

void hour_save(struct db *db, const struct hour *hour)
{
	if (hour->sender)
		db_run(db,
		       "INSERT INTO quota_hours (sender, " HOUR_COLUMNS ")"
		       " VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9) ON CONFLICT (sender) DO UPDATE"
		       " SET crashes = $3, size = $4, dropped = $5, capped = $6,"
		       " new_versions = $7, new_keys = $8, new_groups = $9",
		       sql_text(hour->sender), sql_int(hour->started), sql_int(hour->kept.crashes),
		       sql_int(hour->kept.size), sql_int(hour->dropped), sql_int(hour->capped),
		       sql_int(hour->novelties[NEW_VERSION]), sql_int(hour->novelties[NEW_KEY]),
		       sql_int(hour->novelties[NEW_GROUP]));
}

int64_t quota_cap(const struct quota_settings *quota, enum novelty novelty)
{
	return (int64_t[]){ quota->new_versions, quota->new_keys, quota->new_groups }[novelty];
}

bool hour_admits(struct hour *hour, const struct quota_settings *quota, enum novelty novelty)
{
	if (hour->sender && hour->novelties[novelty] >= quota_cap(quota, novelty))
		return false;
	hour->novelties[novelty]++;
	return true;
}

static struct usage_count read_share(struct db *db, const struct hour *hour, int64_t group)
{
	struct rows row = db_query(
		db,
		"SELECT crashes, size FROM quota_shares WHERE sender = $1 AND group_number = $2",
		sql_text(hour->sender), sql_int(group));
	return rows_next(&row) ? (struct usage_count){ column_int(&row, 0), column_int(&row, 1) }
			       : (struct usage_count){ 0 };
}

// A group may grow while it has less than is left of twice the quota. Under quota, that is always.
// Beyond, the bar sinks as the total rises: the largest group meets it first, the smallest last,
// and nothing that was kept has to be taken back.
static bool may_grow(int64_t share, int64_t total, int64_t quota)
{
	return share < 2 * quota - total;
}

bool hour_keeps(struct db *db, const struct hour *hour, const struct quota_settings *quota,
		const struct group *group, uint64_t room)
{
	if (!hour->sender || group->kept < FIRST_CRASHES)
		return true;
	if (hour->kept.crashes < quota->crashes && hour->kept.size < quota->bytes &&
	    (uint64_t)group->size < room)
		return true;
	struct usage_count share = read_share(db, hour, group->number);
	// The same rule for the disk, over all time: a loop stops at half of what it found free.
	return share.crashes == 0 || (may_grow(share.crashes, hour->kept.crashes, quota->crashes) &&
				      may_grow(share.size, hour->kept.size, quota->bytes) &&
				      (uint64_t)group->size < room);
}

void hour_add_kept(struct db *db, struct hour *hour, int64_t group, struct usage_count more)
{
	hour->kept.crashes += more.crashes;
	hour->kept.size += more.size;
	if (hour->sender)
		db_run(db,
		       "INSERT INTO quota_shares VALUES ($1, $2, $3, $4)"
		       " ON CONFLICT (sender, group_number) DO UPDATE"
		       " SET crashes = quota_shares.crashes + $3, size = quota_shares.size + $4",
		       sql_text(hour->sender), sql_int(group), sql_int(more.crashes),
		       sql_int(more.size));
}

struct list_query {
	struct arena *arena;
	struct hour *hours;
	size_t count;
};

static void read_hours(struct db *db, void *context)
{
	struct list_query *query = context;
	size_t room = (size_t)db_int(db, "SELECT count(*) FROM quota_hours");
	query->hours = db_array(db, query->arena, room, sizeof *query->hours);
	struct rows rows =
		db_query(db,
			 "SELECT " HOUR_COLUMNS ", sender FROM quota_hours WHERE " IS_RUNNING
			 " ORDER BY sender",
			 sql_int(clock_now()), sql_int(HOUR));
	while (query->count < room && rows_next(&rows))
		query->hours[query->count++] =
			hour_from(&rows, column_copy_text(&rows, 8, query->arena));
}

bool hours_list(struct store *store, struct arena *arena, struct hour **hours, size_t *count,
		struct error *err)
{
	struct list_query query = { .arena = arena };
	bool ok = catalog_read(store->catalog, read_hours, &query, err);
	*hours = query.hours;
	*count = query.count;
	return ok;
}
