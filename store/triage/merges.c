#include "store/triage/merges.h"

#include "store/history.h"
#include "store/triage/regressions.h"

#include <inttypes.h>

struct merging {
	struct triage *triage;
	const struct group_numbers *others;
};

static void record(struct db *db, const struct triage *triage, const char *action, int64_t head,
		   int64_t member)
{
	struct rows row = db_query(db, "SELECT signature FROM crash_groups WHERE number = $1",
				   sql_int(member));
	const char *detail = arena_printf(triage->arena, "group %" PRId64 ": %s", member,
					  rows_next(&row) ? column_text(&row, 0) ?: "" : "");
	history_add(db, &(struct deed){ triage->actor, action, head, .detail = detail });
	group_mark_triaged(db, head);
	group_mark_triaged(db, member);
}

static bool is_hidden(const char *own, const char *shared)
{
	return own && strcmp(own, shared ?: "") != 0;
}

// Returns NULL if the member's state is the head's, or says nothing more.
static const char *warn_of_hidden_state(struct db *db, struct arena *arena, int64_t head_number,
					int64_t member_number)
{
	struct group head, member;
	if (!group_read(db, head_number, arena, &head) ||
	    !group_read(db, member_number, arena, &member))
		return NULL;
	const char *lost = NULL, *fixed_in = member.regressed ? NULL : member.fixed_in;
	if (is_hidden(member.status, head.status) || is_hidden(fixed_in, head.fixed_in))
		lost = arena_printf(arena, "was %s%s%s", member.status, fixed_in ? " in " : "",
				    fixed_in ?: "");
	else if (is_hidden(member.assignee, head.assignee))
		lost = arena_printf(arena, "was assigned to %s", member.assignee);
	else if (is_hidden(member.link, head.link))
		lost = arena_printf(arena, "was linked to %s", member.link);
	return lost ? arena_printf(arena,
				   "group %" PRId64 " %s; until it is unmerged, it has the status, "
				   "assignee and link of group %" PRId64,
				   member.number, lost, head.number)
		    : NULL;
}

static void merge(struct db *db, void *context)
{
	const struct merging *m = context;
	struct triage *triage = m->triage;
	int64_t head = group_require(db, triage->number);
	triage->warning = NULL;
	for (size_t i = 0; i < m->others->count; i++) {
		int64_t other = group_require(db, m->others->items[i]);
		if (other == head) {
			triage->warning = arena_printf(
				triage->arena, "group %" PRId64 " is part of this one already",
				m->others->items[i]);
			continue;
		}
		triage->warning =
			triage->warning ?: warn_of_hidden_state(db, triage->arena, head, other);
		record(db, triage, "merge", head, other);
		regression_review(db, head, other, true);
		group_join(db, other, head);
	}
	group_read(db, head, triage->arena, &triage->group);
}

bool groups_merge(struct store *store, struct triage *triage, const struct group_numbers *others,
		  struct error *err)
{
	return catalog_write(store->catalog, merge, &(struct merging){ triage, others }, err);
}

static void release(struct db *db, const struct triage *triage, int64_t head, int64_t member)
{
	struct error err;
	if (db_change(db,
		      "UPDATE crash_groups SET merged_into = NULL WHERE number = $1 AND "
		      "merged_into = "
		      "$2",
		      sql_int(member), sql_int(head))) {
		record(db, triage, "unmerge", head, member);
		regression_review(db, member, member, true);
		return;
	}
	error_set(&err, ERR_CONFLICT, "group %" PRId64 " is not merged into group %" PRId64, member,
		  head);
	db_fail(db, &err);
}

static int64_t first_member(struct db *db, int64_t head)
{
	return db_int(db, "SELECT min(number) FROM crash_groups WHERE merged_into = $1",
		      sql_int(head));
}

// It may have been one of the members, and then nobody is asking to let the others go.
static void refuse_former(struct db *db, int64_t former, int64_t head)
{
	struct error err;
	error_set(&err, ERR_CONFLICT,
		  "the crashes of group %" PRId64 " have moved to group %" PRId64
		  "; to unmerge all that is merged into that one, give its id",
		  former, head);
	db_fail(db, &err);
}

static void unmerge(struct db *db, void *context)
{
	const struct merging *m = context;
	struct triage *triage = m->triage;
	int64_t head = group_require(db, triage->number), named = group_current(db, triage->number);
	if (m->others->count > 0) {
		for (size_t i = 0; i < m->others->count; i++)
			release(db, triage, head, group_current(db, m->others->items[i]));
	} else if (named != head) {
		release(db, triage, head, named);
	} else if (!first_member(db, head)) {
		triage->warning = "no group is merged into this one, so nothing has changed";
	} else if (named != triage->number) {
		refuse_former(db, triage->number, head);
	} else {
		for (int64_t member; (member = first_member(db, head));)
			release(db, triage, head, member);
	}
	group_read(db, named, triage->arena, &triage->group);
}

bool groups_unmerge(struct store *store, struct triage *triage, const struct group_numbers *others,
		    struct error *err)
{
	return catalog_write(store->catalog, unmerge, &(struct merging){ triage, others }, err);
}
