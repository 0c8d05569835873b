#include "store/crashes.h"

#include "store/dropped.h"
#include "store/placing.h"
#include "store/reports.h"

#define CRASH_COLUMNS                                                                              \
	"number, id, state, received, crashed_at, error, signature, product, version, install_id," \
	" group_number"

static struct crash read_crash(const struct rows *row, struct arena *arena)
{
	struct group group = { 0 };
	group_read(row->db, column_int(row, 10), arena, &group);
	return (struct crash){
		.number = column_int(row, 0),
		.id = column_copy_text(row, 1, arena),
		.state = column_copy_text(row, 2, arena),
		.received = column_int(row, 3),
		.crashed_at = column_int(row, 4),
		.error = column_copy_text(row, 5, arena),
		.signature = column_copy_text(row, 6, arena),
		.product = column_copy_text(row, 7, arena),
		.version = column_copy_text(row, 8, arena),
		.install_id = column_copy_text(row, 9, arena),
		.group = group,
	};
}

void crash_fail_for_absence(struct db *db, const char *id)
{
	struct error err;
	if (db_int(db, "SELECT 1 FROM dropped_crashes WHERE id = $1", sql_text(id)))
		error_set(&err, ERR_NOT_FOUND, "crash %s was dropped over quota, with its files",
			  id);
	else
		error_set(&err, ERR_NOT_FOUND, "no crash has the id %s", id);
	db_fail(db, &err);
}

bool crash_read_dropped(struct db *db, const char *id, struct arena *arena, struct crash *crash)
{
	return dropped_read(db, id, arena, crash) &&
	       group_read(db,
			  db_int(db, "SELECT group_number FROM dropped_crashes WHERE id = $1",
				 sql_text(id)),
			  arena, &crash->group);
}

struct details_query {
	const char *id;
	struct arena *arena;
	struct crash_details *details;
};

static void read_attachments(struct db *db, struct arena *arena, struct crash_details *details)
{
	struct value crash = sql_int(details->crash.number);
	size_t count =
		(size_t)db_int(db, "SELECT count(*) FROM crash_files WHERE crash = $1", crash);
	details->dump_has_expired = count == 0;
	details->attachments = db_array(db, arena, count, sizeof *details->attachments);
	struct rows rows = db_query(db,
				    "SELECT name, size FROM crash_files WHERE crash = $1 AND "
				    "ordinal > 0 ORDER BY ordinal",
				    crash);
	while (details->attachment_count < count && rows_next(&rows))
		details->attachments[details->attachment_count++] = (struct attachment){
			.name = column_copy_text(&rows, 0, arena),
			.size = (uint64_t)column_int(&rows, 1),
		};
}

static void read_details(struct db *db, void *context)
{
	const struct details_query *query = context;
	struct rows row = db_query(db,
				   "SELECT " CRASH_COLUMNS
				   ", annotations, warnings, packed, capped FROM crashes"
				   " JOIN submissions ON submissions.crash = number"
				   " LEFT JOIN reports ON reports.crash = number WHERE id = $1",
				   sql_text(query->id));
	if (!rows_next(&row)) {
		*query->details = (struct crash_details){ .is_dropped = true };
		if (!crash_read_dropped(db, query->id, query->arena, &query->details->crash))
			crash_fail_for_absence(db, query->id);
		return;
	}
	*query->details = (struct crash_details){
		.crash = read_crash(&row, query->arena),
		.annotations = column_copy_bytes(&row, 11, query->arena),
		.warnings = column_copy_bytes(&row, 12, query->arena),
		.packed_report = column_copy_bytes(&row, 13, query->arena),
		.capped = (unsigned)column_int(&row, 14),
	};
	read_attachments(db, query->arena, query->details);
	query->details->lost_modules = lookups_lost(db, query->details->crash.number, query->arena);
}

bool crash_get(struct store *store, const char *id, struct arena *arena,
	       struct crash_details *details, struct error *err)
{
	struct details_query query = { id, arena, details };
	return catalog_read(store->catalog, read_details, &query, err);
}

bool crash_read(struct db *db, int64_t number, struct arena *arena, struct crash *crash)
{
	struct rows row = db_query(db, "SELECT " CRASH_COLUMNS " FROM crashes WHERE number = $1",
				   sql_int(number));
	bool exists = rows_next(&row);
	if (exists)
		*crash = read_crash(&row, arena);
	return exists;
}

struct withdrawal {
	const char *id, *sender;
	struct erasure erasure;
};

static void erase_unless_resent(struct db *db, void *context)
{
	struct withdrawal *withdrawal = context;
	erasure_deinit(&withdrawal->erasure);
	placing_undo(db, withdrawal->id, withdrawal->sender, &withdrawal->erasure);
}

bool crash_withdraw(struct store *store, const char *id, const char *sender, struct error *err)
{
	struct withdrawal withdrawal = { .id = id, .sender = sender };
	bool ok = catalog_write(store->catalog, erase_unless_resent, &withdrawal, err);
	if (ok)
		erasure_finish(store, &withdrawal.erasure);
	erasure_deinit(&withdrawal.erasure);
	return ok;
}
