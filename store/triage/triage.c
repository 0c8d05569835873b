#include "store/triage/triage.h"

#include "store/clock.h"
#include "store/history.h"
#include "store/triage/provisional.h"
#include "store/versions.h"

struct deciding {
	struct triage *triage;
	const struct decision *decision;
	const char *latest_version; // that the group has crashed in; NULL if none is known
};

static bool same(const char *a, const char *b)
{
	return strcmp(a ?: "", b ?: "") == 0;
}

// It reads a row for each crash, so the writer is spared it.
static void find_latest_version(struct db *db, void *context)
{
	struct deciding *d = context;
	struct arena *arena = d->triage->arena;
	struct group group;
	if (!group_read(db, d->triage->number, arena, &group))
		return;
	struct rows rows = db_query(
		db,
		"SELECT version FROM crashes WHERE group_number IN " GROUP_FAMILY
		" UNION SELECT r.version FROM tallies JOIN releases r ON r.number = release_number"
		" WHERE group_number IN " GROUP_FAMILY,
		sql_int(group.number));
	while (rows_next(&rows))
		if (versions_compare(db, group.product, column_text(&rows, 0), d->latest_version) >
		    0)
			d->latest_version = column_copy_text(&rows, 0, arena);
}

static void record(struct db *db, const struct triage *triage, const char *action,
		   const char *detail)
{
	int64_t number = triage->group.number;
	history_add(db, &(struct deed){ triage->actor, action, number, .detail = detail });
	group_mark_triaged(db, number);
}

static const char *doubt_fix(struct db *db, const struct deciding *d, const char *fixed_in)
{
	const char *product = d->triage->group.product;
	if (version_awaits_sighting(db, product, fixed_in))
		return arena_printf(d->triage->arena,
				    "no crash has had the version %s, and until one has, nothing "
				    "can count as later; if no build will bear that name, resolve "
				    "the group without a version",
				    fixed_in);
	if (versions_compare(db, product, d->latest_version, fixed_in) >= 0)
		return arena_printf(d->triage->arena,
				    "this group has crashed in %s already, so the next such crash "
				    "will reopen it",
				    d->latest_version);
	return NULL;
}

static void set_status(struct db *db, const struct deciding *d, const char *status,
		       const char *fixed_in)
{
	struct triage *triage = d->triage;
	bool resolves = same(status, "resolved");
	const char *fixed_after = resolves && !fixed_in ? d->latest_version : NULL;
	db_run(db,
	       "UPDATE crash_groups SET status = $2, fixed_in = $3, fixed_after = $4, decided = $5,"
	       " regressed = NULL, last_crash = (SELECT max(number) FROM crashes) WHERE number = "
	       "$1",
	       sql_int(triage->group.number), sql_text(status), sql_text(fixed_in),
	       sql_text(fixed_after), sql_int(clock_now()));
	const char *detail = NULL;
	if (fixed_in || fixed_after)
		detail = arena_printf(triage->arena, "%s %s", fixed_in ? "in" : "after",
				      fixed_in ?: fixed_after);
	record(db, triage,
	       resolves		      ? "resolve"
	       : same(status, "open") ? "reopen"
				      : "ignore",
	       detail);
	triage->warning = fixed_in ? doubt_fix(db, d, fixed_in) : NULL;
}

static void decide_status(struct db *db, const struct deciding *d)
{
	const struct group *group = &d->triage->group;
	const char *status = d->decision->status, *fixed_in = d->decision->fixed_in;
	if (!status && !(fixed_in && same(group->status, "resolved")))
		return;
	status = status ?: group->status;
	provisional_confirm(db, group->number);
	if (!same(status, group->status) || group->regressed ||
	    (fixed_in && !same(fixed_in, group->fixed_in)))
		set_status(db, d, status, same(fixed_in, "") ? NULL : fixed_in);
}

static void decide(struct db *db, void *context)
{
	const struct deciding *d = context;
	struct triage *triage = d->triage;
	struct group *group = &triage->group;
	const char *assignee = d->decision->assignee, *link = d->decision->link;
	if (!group_read(db, group_require(db, triage->number), triage->arena, group))
		return;
	decide_status(db, d);
	if (assignee && !same(assignee, group->assignee)) {
		db_run(db, "UPDATE crash_groups SET assignee = nullif($2, '') WHERE number = $1",
		       sql_int(group->number), sql_text(assignee));
		record(db, triage, *assignee ? "assign" : "unassign", *assignee ? assignee : NULL);
	}
	if (link && !same(link, group->link)) {
		db_run(db, "UPDATE crash_groups SET link = nullif($2, '') WHERE number = $1",
		       sql_int(group->number), sql_text(link));
		record(db, triage, *link ? "link" : "unlink", *link ? link : NULL);
	}
	if (d->decision->note)
		record(db, triage, "note", d->decision->note);
	group_read(db, group->number, triage->arena, group);
}

bool triage_decide(struct store *store, struct triage *triage, const struct decision *decision,
		   struct error *err)
{
	struct deciding d = { .triage = triage, .decision = decision };
	bool may_resolve = same(decision->status, "resolved") || decision->fixed_in;
	return (!may_resolve || catalog_read(store->catalog, find_latest_version, &d, err)) &&
	       catalog_write(store->catalog, decide, &d, err);
}
