#include "store/groups.h"

#include "store/clock.h"
#include "store/expired_imports.h"
#include "store/search/tallies.h"
#include "store/triage/succession.h"

#include <inttypes.h>

void group_find(struct db *db, struct group *group)
{
	*group = (struct group){ .product = group->product, .signature = group->signature };
	struct rows row =
		db_query(db,
			 "SELECT number, kept, size, status = 'resolved' OR merged_into IS NOT NULL"
			 " FROM crash_groups"
			 " WHERE product = $1 AND signature = $2",
			 sql_text(group->product), sql_text(group->signature));
	while (rows_next(&row)) {
		group->number = column_int(&row, 0);
		group->kept = column_int(&row, 1);
		group->size = column_int(&row, 2);
		group->may_regress = column_int(&row, 3);
	}
}

void group_add(struct db *db, struct group *group, int64_t kept, int64_t dropped, int64_t size)
{
	if (!group->number)
		group->number = db_int(db,
				       "INSERT INTO crash_groups (product, signature) VALUES ($1, "
				       "$2) RETURNING number",
				       sql_text(group->product), sql_text(group->signature));
	db_run(db,
	       "UPDATE crash_groups SET kept = kept + $2, dropped = dropped + $3, size = size + $4"
	       " WHERE number = $1",
	       sql_int(group->number), sql_int(kept), sql_int(dropped), sql_int(size));
}

// Crashes that cannot be processed again can be known to be like the rest only if those were of one
// bug, and went one way.
static bool have_all_gone_to(struct db *db, int64_t number, int64_t successor)
{
	return db_int(db,
		      "SELECT 1 FROM crash_groups WHERE number = $1 AND heir = $2"
		      " AND signature NOT IN ($3, $4)",
		      sql_int(number), sql_int(successor), sql_text(GROUP_OVERFLOW),
		      sql_text(GROUP_UNREADABLE));
}

static void hand_over_counts(struct db *db, int64_t number, int64_t successor)
{
	struct rows row = db_query(db,
				   "SELECT dropped, expired FROM crash_groups WHERE number = $1 "
				   "AND dropped + expired > 0",
				   sql_int(number));
	if (!rows_next(&row))
		return;
	int64_t dropped = column_int(&row, 0), expired = column_int(&row, 1);
	db_run(db,
	       "UPDATE crash_groups SET dropped = dropped + $2, expired = expired + $3 WHERE "
	       "number = $1",
	       sql_int(successor), sql_int(dropped), sql_int(expired));
	db_run(db, "UPDATE crash_groups SET dropped = 0, expired = 0 WHERE number = $1",
	       sql_int(number));
	db_run(db, "UPDATE dropped_crashes SET group_number = $2 WHERE group_number = $1",
	       sql_int(number), sql_int(successor));
	expired_imports_move(db, number, successor);
	tallies_move(db, number, successor);
	succession_count(db, number, successor, dropped + expired);
}

static void note_move(struct db *db, int64_t number, int64_t successor)
{
	succession_count(db, number, successor, 1);
	bool more_can_move =
		db_int(db,
		       "UPDATE crash_groups SET heir = CASE WHEN heir <> $2 THEN 0 ELSE $2 END"
		       " WHERE number = $1 RETURNING kept > dumpless",
		       sql_int(number), sql_int(successor));
	if (more_can_move)
		return;
	bool went_one_way = have_all_gone_to(db, number, successor);
	if (went_one_way)
		hand_over_counts(db, number, successor);
	succession_settle(db, number, went_one_way ? ENDED_BY_MOVING_AS_ONE : ENDED_BY_PARTING);
}

void group_remove(struct db *db, int64_t number, int64_t size, int64_t successor)
{
	if (!number)
		return;
	int64_t kept = db_int(db,
			      "UPDATE crash_groups SET kept = kept - 1, size = size - $2"
			      " WHERE number = $1 RETURNING kept",
			      sql_int(number), sql_int(size));
	if (!successor) {
		succession_count(db, number, 0, 1);
		if (kept == 0)
			succession_settle(db, number, ENDED_BY_ERASURE);
	} else if (successor != number) {
		note_move(db, number, successor);
	}
}

void group_remove_expired(struct db *db, int64_t number, int64_t successor)
{
	if (!number)
		return;
	int64_t left = db_int(db,
			      "UPDATE crash_groups SET expired = expired - 1 WHERE number = $1"
			      " RETURNING kept + dropped + expired",
			      sql_int(number));
	if (successor == number)
		return;
	succession_count(db, number, successor, 1);
	if (left == 0)
		succession_settle(db, number, ENDED_BY_PARTING);
}

int64_t group_count(struct db *db, int64_t number)
{
	return db_int(db,
		      "SELECT sum(kept + dropped + expired) FROM crash_groups"
		      " WHERE number = $1 OR merged_into = $1",
		      sql_int(number));
}

int64_t group_current(struct db *db, int64_t number)
{
	return db_int(db, "SELECT successor FROM former_groups WHERE number = $1", sql_int(number))
		       ?: number;
}

int64_t group_head(struct db *db, int64_t number)
{
	return db_int(db,
		      "SELECT coalesce(merged_into, number) FROM crash_groups WHERE number = $1",
		      sql_int(number));
}

int64_t group_require(struct db *db, int64_t number)
{
	int64_t head = group_head(db, group_current(db, number));
	struct error err;
	if (!head) {
		error_set(&err, ERR_NOT_FOUND, "no group has the id %" PRId64, number);
		db_fail(db, &err);
	}
	return head;
}

void groups_find_ignored(struct db *db, struct counter *ignored)
{
	struct rows rows = db_query(
		db,
		"SELECT number FROM crash_groups WHERE status = 'ignored' AND merged_into IS NULL");
	while (rows_next(&rows))
		counter_add(ignored, (uint64_t)column_int(&rows, 0), 1);
}

void group_join(struct db *db, int64_t number, int64_t head)
{
	db_run(db,
	       "UPDATE crash_groups SET merged_into = $2, unjudged = NULL"
	       " WHERE number = $1 OR merged_into = $1",
	       sql_int(number), sql_int(head));
}

void group_mark_triaged(struct db *db, int64_t number)
{
	db_run(db, "UPDATE crash_groups SET is_triaged = 1 WHERE number = $1", sql_int(number));
}

bool group_read(struct db *db, int64_t number, struct arena *arena, struct group *group)
{
	number = group_head(db, group_current(db, number));
	struct rows row = db_query(
		db,
		"SELECT product, signature, status, fixed_in, regressed, assignee, link,"
		" fixed_after, totals.* FROM crash_groups, (SELECT sum(kept), sum(dropped),"
		"  sum(expired), sum(size)"
		"  FROM crash_groups WHERE number = $1 OR merged_into = $1) AS totals"
		" WHERE number = $1",
		sql_int(number));
	if (!rows_next(&row))
		return false;
	*group = (struct group){
		.number = number,
		.product = column_copy_text(&row, 0, arena) ?: "",
		.signature = column_copy_text(&row, 1, arena) ?: "",
		.status = column_copy_text(&row, 2, arena) ?: "",
		.fixed_in = column_copy_text(&row, 3, arena),
		.regressed = column_int(&row, 4),
		.assignee = column_copy_text(&row, 5, arena),
		.link = column_copy_text(&row, 6, arena),
		.fixed_after = column_copy_text(&row, 7, arena),
		.kept = column_int(&row, 8),
		.dropped = column_int(&row, 9),
		.expired = column_int(&row, 10),
		.size = column_int(&row, 11),
	};
	return true;
}

void group_read_dates(struct db *db, struct group *group)
{
	int64_t first = INT64_MAX, last = 0;
	struct rows members =
		db_query(db,
			 "SELECT number, kept, (SELECT min(crashed_at) FROM crashes WHERE "
			 "group_number = g.number),"
			 " (SELECT max(crashed_at) FROM crashes WHERE group_number = g.number)"
			 " FROM crash_groups g WHERE number = $1 OR merged_into = $1",
			 sql_int(group->number));
	while (rows_next(&members)) {
		if (column_int(&members, 1) > 0) {
			first = earliest(first, column_int(&members, 2) / SECOND);
			last = latest(last, column_int(&members, 3) / SECOND);
		}
		tallies_widen(db, column_int(&members, 0), &first, &last);
	}
	group->first_seen = earliest(first, last);
	group->last_seen = last;
}
