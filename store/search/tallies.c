#include "store/search/tallies.h"

#include "store/clock.h"
#include "store/search/releases.h"

#define OR_ADD_TO_THE_ROW_THERE                                                            \
	" ON CONFLICT (start, group_number, release_number, is_dropped) DO UPDATE"         \
	" SET crashes = tallies.crashes + excluded.crashes,"                               \
	" earliest = CASE WHEN tallies.earliest < excluded.earliest THEN tallies.earliest" \
	"  ELSE excluded.earliest END,"                                                    \
	" latest = CASE WHEN tallies.latest > excluded.latest THEN tallies.latest"         \
	"  ELSE excluded.latest END"

#define OF_ONE_TALLY " WHERE (start, group_number, release_number, is_dropped) = ($1, $2, $3, $4)"

struct tally tally_add(struct db *db, int64_t crash, int64_t group, bool is_dropped)
{
	struct rows row = db_query(db,
				   "SELECT coalesce(product, ''), coalesce(version, ''), crashed_at"
				   " FROM crashes WHERE number = $1",
				   sql_int(crash));
	if (!rows_next(&row))
		return (struct tally){ 0 };
	int64_t release = release_take(db, column_text(&row, 0), column_text(&row, 1), 1);
	int64_t time = column_int(&row, 2) / SECOND;
	int64_t start = time - time % (is_dropped ? HOUR_SECONDS : DAY_SECONDS);
	db_run(db, "INSERT INTO tallies VALUES ($1, $2, $3, $4, 1, $5, $5)" OR_ADD_TO_THE_ROW_THERE,
	       sql_int(start), sql_int(group), sql_int(release), sql_int(is_dropped),
	       sql_int(time));
	return (struct tally){ start, group, release, is_dropped };
}

void tally_take_back(struct db *db, struct tally tally)
{
	struct value key[] = { [1] = sql_int(tally.start),
			       sql_int(tally.group),
			       sql_int(tally.release),
			       sql_int(tally.is_dropped) };
	if (rows_changed(
		    db_start(db, "UPDATE tallies SET crashes = crashes - 1" OF_ONE_TALLY, key)))
		release_give_back(db, tally.release);
	rows_finish(db_start(db, "DELETE FROM tallies" OF_ONE_TALLY " AND crashes = 0", key));
}

void tally_forget_dropped(struct db *db, int64_t group)
{
	struct rows row =
		db_query(db,
			 "SELECT start, release_number FROM tallies"
			 " WHERE group_number = $1 AND is_dropped = 1 ORDER BY latest DESC LIMIT 1",
			 sql_int(group));
	if (rows_next(&row))
		tally_take_back(db, (struct tally){ column_int(&row, 0), group, column_int(&row, 1),
						    true });
}

void tallies_move(struct db *db, int64_t from_group, int64_t to_group)
{
	db_run(db,
	       "INSERT INTO tallies SELECT start, $2, release_number, is_dropped, crashes, "
	       "earliest,"
	       " latest FROM tallies WHERE group_number = $1" OR_ADD_TO_THE_ROW_THERE,
	       sql_int(from_group), sql_int(to_group));
	db_run(db, "DELETE FROM tallies WHERE group_number = $1", sql_int(from_group));
}

// No tally is longer than a day, so only those at either end need be read.
void tallies_widen(struct db *db, int64_t group, int64_t *first, int64_t *last)
{
	struct rows rows = db_query(
		db,
		"SELECT earliest, latest FROM tallies WHERE group_number = $1"
		" AND start < (SELECT min(start) FROM tallies WHERE group_number = $1) + $2"
		" UNION ALL SELECT earliest, latest FROM tallies WHERE group_number = $1"
		" AND start > (SELECT max(start) FROM tallies WHERE group_number = $1) - $2",
		sql_int(group), sql_int(DAY_SECONDS));
	while (rows_next(&rows)) {
		*first = earliest(*first, column_int(&rows, 0));
		*last = latest(*last, column_int(&rows, 1));
	}
}
