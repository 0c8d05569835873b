#include "store/triage/provisional.h"

#include "store/groups.h"
#include "store/history.h"

#include <inttypes.h>

#define OUTVOTED "most of its crashes now come from groups with another status"

bool is_under_judgement(struct db *db, int64_t group)
{
	return db_int(db,
		      "SELECT status <> 'open' AND fixed_in IS NULL FROM crash_groups"
		      " WHERE number = $1",
		      sql_int(group_head(db, group)));
}

void provisional_begin(struct db *db, int64_t heir, int64_t unjudged)
{
	if (is_under_judgement(db, heir))
		db_run(db,
		       "UPDATE crash_groups SET unjudged = coalesce(unjudged, 0) + $2"
		       " WHERE number = $1",
		       sql_int(heir), sql_int(unjudged));
}

void provisional_confirm(struct db *db, int64_t head)
{
	db_run(db, "UPDATE crash_groups SET unjudged = NULL WHERE number IN " GROUP_FAMILY,
	       sql_int(head));
}

bool provisional_count(struct db *db, int64_t origin, int64_t destination, int64_t crashes)
{
	// A provisional merge answers for its own crashes, and the head for those of other members.
	int64_t heir =
		db_int(db,
		       "SELECT number FROM crash_groups WHERE unjudged IS NOT NULL AND number IN"
		       " ($1, (SELECT merged_into FROM crash_groups WHERE number = $1))"
		       " ORDER BY number <> $1 LIMIT 1",
		       sql_int(destination));
	return heir &&
	       db_change(db,
			 "UPDATE crash_groups SET unjudged = unjudged + $2 WHERE number = $1"
			 " AND (SELECT count(DISTINCT status) FROM crash_groups"
			 "  WHERE number IN ($3, $4)) > 1",
			 sql_int(heir), sql_int(crashes), sql_int(group_head(db, origin)),
			 sql_int(group_head(db, heir)));
}

static bool is_outvoted(struct db *db, int64_t group)
{
	int64_t unjudged =
		db_int(db, "SELECT unjudged FROM crash_groups WHERE number = $1", sql_int(group));
	return unjudged > 0 && unjudged > group_count(db, group) - unjudged &&
	       is_under_judgement(db, group);
}

// It is left as if nobody had decided, so that a commoner predecessor can still bequeath to it.
static void lapse(struct db *db, int64_t group)
{
	db_run(db, "UPDATE crash_groups SET merged_into = NULL, unjudged = NULL WHERE number = $1",
	       sql_int(group));
	db_run(db,
	       "UPDATE crash_groups SET status = 'open', fixed_after = NULL, regressed = NULL,"
	       " decided = NULL, last_crash = NULL WHERE number = $1 AND fixed_in IS NULL",
	       sql_int(group));
}

void provisional_review(struct db *db, int64_t group)
{
	int64_t head = group_head(db, group);
	if (head != group && is_outvoted(db, group)) {
		lapse(db, group);
		struct buffer detail = { 0 };
		buffer_printf(&detail, "group %" PRId64 ": " OUTVOTED, group);
		history_add(db, &(struct deed){ .action = "unmerge",
						.group = head,
						.detail = buffer_string(&detail) });
		buffer_deinit(&detail);
	} else if (is_outvoted(db, head)) {
		lapse(db, head);
		history_add(db, &(struct deed){
					.action = "reopen", .group = head, .detail = OUTVOTED });
	}
}
