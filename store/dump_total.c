#include "store/dump_total.h"

#include "store/clock.h"

// Few enough that crashes which share the commit are not kept waiting.
#define CATCH_UP_STEP 4096

static int64_t size_of_crashes(struct db *db, int64_t first, int64_t last)
{
	return db_int(db,
		      "SELECT sum(" STORED_SIZE ") FROM crash_files f"
		      " WHERE crash >= $1 AND crash <= $2",
		      sql_int(first), sql_int(last));
}

static int64_t counted_through(struct db *db)
{
	return db_int(db, "SELECT counted_through FROM dump_total");
}

static int64_t last_crash_before(struct db *db, int64_t crash)
{
	return db_int(db, "SELECT max(number) FROM crashes WHERE number < $1", sql_int(crash));
}

static void count_crashes(struct db *db, int64_t first, int64_t last)
{
	db_run(db, "UPDATE dump_total SET counted_through = $1, size = size + $2", sql_int(last),
	       sql_int(size_of_crashes(db, first, last)));
}

int64_t dump_total(struct db *db)
{
	return db_int(db, "SELECT size FROM dump_total");
}

void dump_total_add(struct db *db, int64_t crash)
{
	db_run(db,
	       "UPDATE dump_total SET counted_through = $1, size = size +"
	       " (SELECT coalesce(sum(" STORED_SIZE "), 0) FROM crash_files f WHERE crash = $1)"
	       " WHERE counted_through = $1 - 1"
	       " OR counted_through >= (SELECT coalesce(max(number), 0) FROM crashes WHERE number "
	       "< $1)",
	       sql_int(crash));
}

int64_t dump_total_remove(struct db *db, int64_t crash)
{
	int64_t size = size_of_crashes(db, crash, crash);
	db_run(db, "UPDATE dump_total SET size = size - $2 WHERE counted_through >= $1",
	       sql_int(crash), sql_int(size));
	return size;
}

bool dump_total_is_whole(struct db *db)
{
	return counted_through(db) >= last_crash_before(db, INT64_MAX);
}

bool dump_total_catch_up(struct db *db)
{
	int64_t counted = counted_through(db), last = last_crash_before(db, INT64_MAX);
	if (counted < last)
		count_crashes(db, counted + 1, earliest(last, counted + CATCH_UP_STEP));
	return last <= counted + CATCH_UP_STEP;
}
