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

void tally_add(struct db *db, int64_t crash, int64_t group, bool is_dropped)
{
	struct rows row = db_query(db,
				   "SELECT coalesce(product, ''), coalesce(version, ''), crashed_at"
				   " FROM crashes WHERE number = $1",
				   sql_int(crash));
	if (!rows_next(&row))
		return;
	int64_t release = release_take(db, column_text(&row, 0), column_text(&row, 1), 1);
	int64_t time = column_int(&row, 2) / SECOND;
	int64_t start = time - time % (is_dropped ? HOUR_SECONDS : DAY_SECONDS);
	db_run(db, "INSERT INTO tallies VALUES ($1, $2, $3, $4, 1, $5, $5)" OR_ADD_TO_THE_ROW_THERE,
	       sql_int(start), sql_int(group), sql_int(release), sql_int(is_dropped),
	       sql_int(time));
}

void tally_forget_dropped(struct db *db, int64_t group)
{
	release_give_back(db, db_int(db,
				     "UPDATE tallies SET crashes = crashes - 1"
				     " WHERE group_number = $1 AND is_dropped = 1"
				     " AND (start, release_number) IN (SELECT start, release_number"
				     "  FROM tallies WHERE group_number = $1 AND is_dropped = 1"
				     "  ORDER BY latest DESC LIMIT 1) RETURNING release_number",
				     sql_int(group)));
	db_run(db, "DELETE FROM tallies WHERE group_number = $1 AND crashes = 0", sql_int(group));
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
