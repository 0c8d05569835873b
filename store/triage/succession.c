#include "store/triage/succession.h"

#include "store/groups.h"
#include "store/history.h"
#include "store/triage/regressions.h"
#include "store/webhooks/alerts.h"

#include <inttypes.h>

#define STATUS_COLUMNS "status, fixed_in, fixed_after, regressed, decided, last_crash"

void succession_count(struct db *db, int64_t origin, int64_t destination)
{
	// Erasures matter only if they empty the group, when they can outvote the few that had
	// moved.
	if (!destination &&
	    !db_int(db, "SELECT 1 FROM departures WHERE origin = $1 LIMIT 1", sql_int(origin)))
		return;
	db_run(db,
	       "INSERT INTO departures VALUES ($1, $2, 1) ON CONFLICT (origin, destination)"
	       " DO UPDATE SET crashes = departures.crashes + 1",
	       sql_int(origin), sql_int(destination));
}

// Or 0. The two groups that are no one bug neither have a successor nor are one.
static int64_t elect(struct db *db, int64_t group)
{
	return db_int(db,
		      "SELECT place FROM (SELECT coalesce(successor, destination) AS place, crashes"
		      "  FROM departures LEFT JOIN former_groups ON number = destination"
		      "  WHERE origin = $1) AS went LEFT JOIN crash_groups g ON g.number = place"
		      " WHERE place <> $1 AND (place = 0 OR g.signature NOT IN ($2, $3))"
		      " AND (SELECT signature FROM crash_groups WHERE number = $1) NOT IN ($2, $3)"
		      " GROUP BY place ORDER BY sum(crashes) DESC, place = 0, place LIMIT 1",
		      sql_int(group), sql_text(GROUP_OVERFLOW), sql_text(GROUP_UNREADABLE));
}

static bool has_decisions(struct db *db, int64_t group)
{
	return db_int(db,
		      "SELECT 1 FROM crash_groups WHERE number = $1"
		      " AND (decided IS NOT NULL OR assignee IS NOT NULL OR link IS NOT NULL)",
		      sql_int(group));
}

// What has been decided about the heir stands. Returns whether it has taken the group's status.
static bool bequeath(struct db *db, int64_t group, int64_t heir)
{
	db_run(db,
	       "UPDATE crash_groups AS heir SET (assignee, link) ="
	       " (SELECT coalesce(heir.assignee, g.assignee), coalesce(heir.link, g.link)"
	       "  FROM crash_groups g WHERE g.number = $1) WHERE number = $2",
	       sql_int(group), sql_int(heir));
	return db_run(
		db,
		"UPDATE crash_groups SET (" STATUS_COLUMNS ") = (SELECT " STATUS_COLUMNS
		"  FROM crash_groups WHERE number = $1) WHERE number = $2 AND decided IS NULL",
		sql_int(group), sql_int(heir));
}

// It had been merged into the group, and so lived under the group's state, not its own.
static void promote(struct db *db, int64_t successor)
{
	db_run(db,
	       "UPDATE crash_groups SET merged_into = NULL, decided = NULL, assignee = NULL,"
	       " link = NULL WHERE number = $1",
	       sql_int(successor));
}

static void record(struct db *db, int64_t group, int64_t successor)
{
	struct buffer detail = { 0 };
	struct rows row = db_query(db, "SELECT signature FROM crash_groups WHERE number = $1",
				   sql_int(group));
	buffer_printf(&detail, "from group %" PRId64 ": %s", group,
		      rows_next(&row) ? column_text(&row, 0) ?: "" : "");
	history_add(db, &(struct deed){ .action = "inherit",
					.group = successor,
					.detail = buffer_string(&detail) });
	buffer_deinit(&detail);
	group_mark_triaged(db, successor);
}

static void hand_on_triage(struct db *db, int64_t group, int64_t successor)
{
	int64_t head = group_head(db, group);
	if (group_head(db, successor) == group)
		promote(db, successor);
	int64_t heir = group_head(db, successor);
	record(db, group, successor);
	if (head == group) {
		regression_review(db, heir, bequeath(db, group, heir) ? heir : group, false);
		db_run(db, "UPDATE crash_groups SET merged_into = $2 WHERE merged_into = $1",
		       sql_int(group), sql_int(heir));
	} else if (heir == successor && heir != head && !has_decisions(db, heir)) {
		bequeath(db, group, heir);
		regression_review(db, head, heir, false);
		group_join(db, heir, head);
	}
}

// Crashes without dumps keep their signature for ever, so only a merge can take them along.
static void merge_remains(struct db *db, int64_t group, int64_t successor)
{
	int64_t heir = group_head(db, successor);
	if (group_head(db, group) != group || heir == group)
		return;
	group_join(db, group, heir);
	group_mark_triaged(db, group);
	group_mark_triaged(db, heir);
}

void succession_settle(struct db *db, int64_t group, enum ending ending)
{
	if (ending != ENDED_BY_ERASURE)
		db_run(db, "DELETE FROM departures WHERE origin = $1 AND destination = 0",
		       sql_int(group));
	int64_t successor = elect(db, group);
	db_run(db, "DELETE FROM departures WHERE origin = $1", sql_int(group));
	struct rows row = db_query(
		db,
		"SELECT is_triaged, kept, dropped + expired FROM crash_groups WHERE number = $1",
		sql_int(group));
	if (!rows_next(&row))
		return;
	bool is_triaged = column_int(&row, 0), keeps_some = column_int(&row, 1) > 0;
	bool still_counts = keeps_some || column_int(&row, 2) > 0;
	bool merges = successor && keeps_some && ending == ENDED_BY_MOVING_AS_ONE;
	if (successor) {
		history_move(db, group, successor);
		alerts_move_regressions(db, group, successor);
	}
	if (successor && (is_triaged || merges))
		hand_on_triage(db, group, successor);
	if (merges)
		merge_remains(db, group, successor);
	if (still_counts || (is_triaged && !successor))
		return;
	if (successor) {
		db_run(db, "UPDATE former_groups SET successor = $2 WHERE successor = $1",
		       sql_int(group), sql_int(successor));
		db_run(db, "INSERT INTO former_groups VALUES ($1, $2)", sql_int(group),
		       sql_int(successor));
	}
	db_run(db, "DELETE FROM crash_groups WHERE number = $1", sql_int(group));
}
