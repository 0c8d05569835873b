#include "store/search/ledger.h"

#include "store/clock.h"

#define ROW_SIZE (LEDGER_ROW_LINES * sizeof(struct packed_line))

static struct packed_line pack_line(struct line line)
{
	return (struct packed_line){
		htole32(line.crashed_at),
		htole32(line.group),
		htole32(line.release),
		htole32(line.shape),
		htole64(line.installation << 2 | (unsigned)line.is_imported << 1 | line.is_held),
	};
}

static const uint8_t *stored_lines(struct db *db, int64_t first_crash)
{
	struct rows row = db_query(db, "SELECT lines FROM ledger WHERE first_crash = $1",
				   sql_int(first_crash));
	if (!rows_next(&row))
		return NULL;
	struct bytes lines = column_bytes(&row, 0);
	if (lines.size == ROW_SIZE)
		return lines.data;
	struct error err;
	error_set(&err, ERR_IO, "the catalog's ledger is damaged");
	db_fail(db, &err);
	return NULL;
}

const uint8_t *ledger_lines(struct db *db, int64_t first_crash)
{
	db_save_draft(db);
	return stored_lines(db, first_crash);
}

// The crashes that share a commit mostly share a row too.
struct draft {
	bool is_read, has_changed;
	int64_t first_crash;
	uint8_t lines[ROW_SIZE];
};

static void save_row(struct db *db, void *context)
{
	const struct draft *draft = context;
	if (!draft->has_changed)
		return;
	const uint8_t *lines = draft->lines;
	int64_t first_crash = draft->first_crash;
	int64_t first = INT64_MAX, last = 0;
	for (size_t i = 0; i < LEDGER_ROW_LINES; i++) {
		struct line line = ledger_line(lines, i);
		first = earliest(first, line.is_held ? line.crashed_at : INT64_MAX);
		last = latest(last, line.crashed_at);
	}
	if (first == INT64_MAX)
		db_run(db, "DELETE FROM ledger WHERE first_crash = $1", sql_int(first_crash));
	else
		db_run(db,
		       "INSERT INTO ledger (first_crash, earliest, latest, lines) VALUES ($1, $2, "
		       "$3, $4)"
		       " ON CONFLICT (first_crash) DO UPDATE SET earliest = $2, latest = $3, lines "
		       "= $4",
		       sql_int(first_crash), sql_int(first), sql_int(last),
		       sql_bytes((struct bytes){ lines, ROW_SIZE }));
}

static struct draft *draft_of(struct db *db, int64_t first_crash)
{
	struct draft *draft = db_draft(db, sizeof *draft, save_row);
	if (!draft || (draft->is_read && draft->first_crash == first_crash))
		return draft;
	save_row(db, draft);
	*draft = (struct draft){ .is_read = true, .first_crash = first_crash };
	const uint8_t *stored = stored_lines(db, first_crash);
	if (stored)
		memcpy(draft->lines, stored, ROW_SIZE);
	return draft;
}

struct line ledger_write(struct db *db, int64_t crash, struct line line)
{
	size_t position = (size_t)crash % LEDGER_ROW_LINES;
	struct draft *draft = draft_of(db, crash - (int64_t)position);
	if (!draft)
		return (struct line){ 0 };
	struct line old = ledger_line(draft->lines, position);
	struct packed_line packed = pack_line(line);
	uint8_t *place = draft->lines + position * sizeof packed;
	draft->has_changed |= memcmp(place, &packed, sizeof packed) != 0;
	memcpy(place, &packed, sizeof packed);
	return old;
}

struct rows ledger_rows(struct db *db, struct period period, int64_t last_crash)
{
	db_save_draft(db);
	return db_query(db,
			"SELECT first_crash FROM ledger WHERE first_crash <= $3"
			" AND latest >= $1 AND earliest < $2 ORDER BY first_crash DESC",
			sql_int(period.since), sql_int(period.until), sql_int(last_crash));
}

int64_t ledger_earliest(struct db *db)
{
	db_save_draft(db);
	return db_int(db, "SELECT min(earliest) FROM (SELECT earliest FROM ledger"
			  " UNION ALL SELECT min(start) FROM tallies) AS times");
}

bool ledger_is_empty(struct db *db)
{
	db_save_draft(db);
	return !db_int(db, "SELECT 1 FROM ledger LIMIT 1");
}
