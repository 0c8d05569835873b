#include "store/usage.h"

#include "store/clock.h"
#include "store/dump_total.h"

#include <sys/stat.h>

const char *const backlog_names[LANE_COUNT] = {
	[LANE_LIVE] = "crashes",  [LANE_REDO] = "reports",    [LANE_INDEX] = "indexes",
	[LANE_FETCH] = "fetches", [LANE_NOTIFY] = "webhooks", [LANE_UPKEEP] = "upkeep",
};

struct reading {
	struct usage *usage;
	struct lane_activity activities[LANE_COUNT];
};

// The row has a count and the lowest number. That job is the oldest, and an index has the numbers.
static void add_jobs(struct backlog *backlog, struct rows row)
{
	if (rows_next(&row))
		backlog_add(backlog, column_int(&row, 0),
			    db_int(row.db, "SELECT created FROM jobs WHERE number = $1",
				   sql_int(column_int(&row, 1))));
}

static struct rows all_jobs(struct db *db, enum lane_id lane)
{
	return db_query(db, "SELECT count(*), min(number) FROM jobs WHERE lane = $1",
			sql_int(lane));
}

static struct rows index_jobs(struct db *db)
{
	return db_query(db, "SELECT count(*), min(number) FROM jobs WHERE kind = $1",
			sql_text(JOB_INDEX));
}

// In the catalog a leased job looks like one that is put off, so the lane says which it is running.
// The job that expires crashes also runs when there is nothing to do, and so speaks for itself.
static struct rows jobs_but_timers(struct db *db, enum lane_id lane, const int64_t *running)
{
	_Static_assert(HEAVY_RUNNERS == 2, "the query names each runner's job");
	return db_query(db,
			"SELECT count(*), min(number) FROM jobs WHERE lane = $1 AND kind <> $2"
			" AND (due <= $3 OR number IN ($4, $5) OR kind IN ($6, $7, $8, $9))",
			sql_int(lane), sql_text(JOB_RETAIN), sql_int(clock_now()),
			sql_int(running[0]), sql_int(running[1]), sql_text(JOB_INDEX),
			sql_text(JOB_ASSEMBLE), sql_text(JOB_UPGRADE_MODULE), sql_text(JOB_BATCH));
}

static const enum lane_id lanes_with_timers[] = { LANE_INDEX, LANE_FETCH, LANE_NOTIFY,
						  LANE_UPKEEP };

// One transaction sees each job or else the jobs that it led to, so no work slips between two
// counts.
static void read_catalog(struct db *db, void *context)
{
	const struct reading *reading = context;
	struct usage *usage = reading->usage;
	if (db_is_shared(db))
		usage->catalog =
			(uint64_t)db_int(db, "SELECT pg_database_size(current_database())");
	usage->dumps = (uint64_t)dump_total(db);
	usage->symbols = (uint64_t)db_int(db, "SELECT sum(size) FROM symbol_files");
	add_jobs(&usage->backlogs[LANE_LIVE], all_jobs(db, LANE_LIVE));
	add_jobs(&usage->backlogs[LANE_REDO], all_jobs(db, LANE_REDO));
	// After a companion's upload, these stand for the sweeps that they will queue.
	add_jobs(&usage->backlogs[LANE_REDO], index_jobs(db));
	for (size_t i = 0; i < COUNT_OF(lanes_with_timers); i++) {
		enum lane_id lane = lanes_with_timers[i];
		add_jobs(&usage->backlogs[lane],
			 jobs_but_timers(db, lane, reading->activities[lane].jobs));
	}
}

static uint64_t size_of_file(const struct store *store, const char *name)
{
	struct stat file;
	return fstatat(store->folder.fd, name, &file, 0) == 0 ? (uint64_t)file.st_size : 0;
}

bool usage_read(struct store *store, struct usage *usage, struct error *err)
{
	*usage = (struct usage){
		.catalog = size_of_file(store, CATALOG_FILE) +
			   size_of_file(store, CATALOG_FILE "-wal"),
	};
	struct reading reading = { .usage = usage };
	for (size_t i = 0; i < COUNT_OF(lanes_with_timers); i++) {
		enum lane_id lane = lanes_with_timers[i];
		reading.activities[lane] = lane_activity(store, lane);
		usage->backlogs[lane] = reading.activities[lane].tasks;
	}
	int64_t expiring_since = store->expiring_since;
	backlog_add(&usage->backlogs[LANE_UPKEEP], expiring_since != 0, expiring_since);
	return catalog_read(store->catalog, read_catalog, &reading, err);
}
