#include "store/search/ledger.h"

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

static struct rows select_row(struct db *db, int64_t first_crash)
{
	return db_query(db, "SELECT lines, held FROM ledger WHERE first_crash = $1",
			sql_int(first_crash));
}

static const uint8_t *lines_of(const struct rows *row)
{
	struct bytes lines = column_bytes(row, 0);
	if (lines.size == ROW_SIZE)
		return lines.data;
	struct error err;
	error_set(&err, ERR_IO, "the catalog's ledger is damaged");
	db_fail(row->db, &err);
	return NULL;
}

// A row's period only ever widens, which costs a search a little time and no crash.
struct line ledger_write(struct db *db, int64_t crash, struct line line)
{
	size_t position = (size_t)crash % LEDGER_ROW_LINES;
	int64_t first = crash - (int64_t)position, held = 0;
	uint8_t lines[ROW_SIZE];
	struct rows row = select_row(db, first);
	const uint8_t *stored = rows_next(&row) ? lines_of(&row) : NULL;
	if (stored) {
		memcpy(lines, stored, sizeof lines);
		held = column_int(&row, 1);
		rows_next(&row);
	} else {
		memset(lines, 0, sizeof lines);
	}

	struct line old = ledger_line(lines, position);
	struct packed_line packed = pack_line(line);
	uint8_t *place = lines + position * sizeof packed;
	if (memcmp(place, &packed, sizeof packed) == 0)
		return old;
	memcpy(place, &packed, sizeof packed);
	held += line.is_held - old.is_held;
	if (held == 0)
		db_run(db, "DELETE FROM ledger WHERE first_crash = $1", sql_int(first));
	else
		db_run(db,
		       "INSERT INTO ledger VALUES ($1, $2, $3, $3, $4) ON CONFLICT (first_crash)"
		       " DO UPDATE SET held = $2, lines = $4,"
		       " earliest = CASE WHEN ledger.earliest < $3 THEN ledger.earliest ELSE $3 "
		       "END,"
		       " latest = CASE WHEN ledger.latest > $3 THEN ledger.latest ELSE $3 END",
		       sql_int(first), sql_int(held),
		       sql_int(line.is_held ? line.crashed_at : old.crashed_at),
		       sql_bytes((struct bytes){ lines, sizeof lines }));
	return old;
}

struct rows ledger_rows(struct db *db, struct period period, int64_t last_crash)
{
	return db_query(db,
			"SELECT first_crash FROM ledger WHERE first_crash <= $3"
			" AND latest >= $1 AND earliest < $2 ORDER BY first_crash DESC",
			sql_int(period.since), sql_int(period.until), sql_int(last_crash));
}

const uint8_t *ledger_lines(struct db *db, int64_t first_crash)
{
	struct rows row = select_row(db, first_crash);
	return rows_next(&row) ? lines_of(&row) : NULL;
}

int64_t ledger_earliest(struct db *db)
{
	return db_int(db, "SELECT min(earliest) FROM (SELECT earliest FROM ledger"
			  " UNION ALL SELECT min(start) FROM tallies) AS times");
}
