#include "store/triage/succession.h"

#include "store/groups.h"
#include "store/history.h"
#include "store/triage/provisional.h"
#include "store/triage/regressions.h"
#include "store/webhooks/alerts.h"

#include <inttypes.h>

#define STATUS_COLUMNS "status, fixed_in, fixed_after, regressed, decided, last_crash, unjudged"

void succession_count(struct db *db, int64_t origin, int64_t destination, int64_t crashes)
{
	// Erasures matter only if they empty the group, when they can outvote the few that had
	// moved.
	if (!destination &&
	    !db_int(db, "SELECT 1 FROM departures WHERE origin = $1 LIMIT 1", sql_int(origin)))
		return;
	db_run(db,
	       "INSERT INTO departures VALUES ($1, $2, $3) ON CONFLICT (origin, destination)"
	       " DO UPDATE SET crashes = departures.crashes + $3",
	       sql_int(origin), sql_int(destination), sql_int(crashes));
	if (destination && provisional_count(db, origin, destination, crashes))
		provisional_review(db, destination);
}

struct succession {
	int64_t group, successor; // the second may be 0
	int64_t moved, remaining; // crashes that went there, and that are about to be merged in
};

// The two groups that are no one bug neither have a successor nor are one.
static struct succession elect(struct db *db, int64_t group)
{
	struct rows row = db_query(
		db,
		"SELECT place, sum(crashes) FROM (SELECT coalesce(successor, destination) AS "
		"place, crashes"
		"  FROM departures LEFT JOIN former_groups ON number = destination"
		"  WHERE origin = $1) AS went LEFT JOIN crash_groups g ON g.number = place"
		" WHERE place <> $1 AND (place = 0 OR g.signature NOT IN ($2, $3))"
		" AND (SELECT signature FROM crash_groups WHERE number = $1) NOT IN ($2, $3)"
		" GROUP BY place ORDER BY sum(crashes) DESC, place = 0, place LIMIT 1",
		sql_int(group), sql_text(GROUP_OVERFLOW), sql_text(GROUP_UNREADABLE));
	struct succession s = { .group = group };
	if (rows_next(&row)) {
		s.successor = column_int(&row, 0);
		s.moved = column_int(&row, 1);
	}
	return s;
}

static bool has_decisions(struct db *db, int64_t group)
{
	return db_int(db,
		      "SELECT 1 FROM crash_groups WHERE number = $1"
		      " AND (decided IS NOT NULL OR assignee IS NOT NULL OR link IS NOT NULL)",
		      sql_int(group));
}

// Each takes the place of none.
static void bequeath_labels(struct db *db, int64_t group, int64_t heir)
{
	db_run(db,
	       "UPDATE crash_groups AS heir SET (assignee, link) ="
	       " (SELECT coalesce(heir.assignee, g.assignee), coalesce(heir.link, g.link)"
	       "  FROM crash_groups g WHERE g.number = $1) WHERE number = $2",
	       sql_int(group), sql_int(heir));
}

// One that somebody has set on the heir stands. Returns whether it has taken the group's.
static bool bequeath_status(struct db *db, int64_t group, int64_t heir)
{
	return db_change(
		db,
		"UPDATE crash_groups SET (" STATUS_COLUMNS ") = (SELECT " STATUS_COLUMNS
		"  FROM crash_groups WHERE number = $1) WHERE number = $2 AND decided IS NULL",
		sql_int(group), sql_int(heir));
}

// The heir's crashes that did not come from the group.
static int64_t count_others(struct db *db, const struct succession *s, int64_t heir)
{
	int64_t others = group_count(db, heir) - s->moved;
	return others > 0 ? others : 0;
}

static bool is_majority(const struct succession *s, int64_t others)
{
	return s->moved + s->remaining >= others;
}

// A fix's version is a fact about the bug. For other statuses, see store/triage/provisional.h.
static bool status_speaks_for(struct db *db, const struct succession *s, int64_t others)
{
	return is_majority(s, others) ||
	       db_int(db, "SELECT 1 FROM crash_groups WHERE number = $1 AND fixed_in IS NOT NULL",
		      sql_int(s->group));
}

// It had been merged into the group, and so lived under the group's state, which comes first.
static void promote(struct db *db, int64_t group, int64_t successor)
{
	bequeath_labels(db, successor, group);
	db_run(db,
	       "UPDATE crash_groups SET merged_into = NULL, decided = NULL, assignee = NULL,"
	       " link = NULL WHERE number = $1",
	       sql_int(successor));
}

static void record(struct db *db, const struct succession *s, int64_t head_left_behind)
{
	struct buffer detail = { 0 };
	struct rows row = db_query(
		db,
		"SELECT g.signature, g.status, g.status NOT IN ('open', heir.status)"
		" AND g.merged_into IS NULL AND heir.regressed IS NULL"
		" FROM crash_groups g, crash_groups heir WHERE g.number = $1 AND heir.number = $2",
		sql_int(s->group), sql_int(group_head(db, s->successor)));
	if (!rows_next(&row))
		return;
	buffer_printf(&detail, "from group %" PRId64, s->group);
	if (head_left_behind)
		buffer_printf(&detail, ", except that it was merged into group %" PRId64,
			      head_left_behind);
	else if (column_int(&row, 2))
		buffer_printf(&detail, ", except that it was %s", column_text(&row, 1) ?: "");
	buffer_printf(&detail, ": %s", column_text(&row, 0) ?: "");
	history_add(db, &(struct deed){ .action = "inherit",
					.group = s->successor,
					.detail = buffer_string(&detail) });
	buffer_deinit(&detail);
	group_mark_triaged(db, s->successor);
}

static void succeed_head(struct db *db, const struct succession *s)
{
	int64_t group = s->group;
	bool was_member = group_head(db, s->successor) == group;
	if (was_member)
		promote(db, group, s->successor);
	int64_t heir = group_head(db, s->successor), others = count_others(db, s, heir);
	bequeath_labels(db, group, heir);
	bool has_taken = (was_member || status_speaks_for(db, s, others)) &&
			 bequeath_status(db, group, heir);
	if (has_taken && !was_member)
		provisional_begin(db, heir, others);
	record(db, s, 0);
	regression_review(db, heir, has_taken ? heir : group, false);
	int64_t in_members = db_int(
		db, "SELECT sum(kept + dropped + expired) FROM crash_groups WHERE merged_into = $1",
		sql_int(group));
	provisional_count(db, group, heir, in_members + s->remaining);
	db_run(db, "UPDATE crash_groups SET merged_into = $2 WHERE merged_into = $1",
	       sql_int(group), sql_int(heir));
}

static void succeed_member(struct db *db, const struct succession *s, int64_t head)
{
	int64_t heir = group_head(db, s->successor), others = count_others(db, s, heir);
	bool joins = heir == s->successor && heir != head && !has_decisions(db, heir) &&
		     (is_majority(s, others) || !is_under_judgement(db, head));
	record(db, s, joins || heir == head ? 0 : head);
	if (!joins)
		return;
	bequeath_labels(db, s->group, heir);
	if (status_speaks_for(db, s, others))
		bequeath_status(db, s->group, heir);
	regression_review(db, head, heir, false);
	group_join(db, heir, head);
	provisional_begin(db, heir, others);
}

static void hand_on_triage(struct db *db, const struct succession *s)
{
	int64_t head = group_head(db, s->group);
	if (head == s->group)
		succeed_head(db, s);
	else
		succeed_member(db, s, head);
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
	struct succession s = elect(db, group);
	int64_t successor = s.successor;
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
	s.remaining = merges ? column_int(&row, 1) : 0;
	if (successor) {
		history_move(db, group, successor);
		alerts_move_regressions(db, group, successor);
	}
	if (successor && (is_triaged || merges))
		hand_on_triage(db, &s);
	if (merges)
		merge_remains(db, group, successor);
	if (successor)
		provisional_review(db, successor);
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
