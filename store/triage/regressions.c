#include "store/triage/regressions.h"

#include "store/clock.h"
#include "store/groups.h"
#include "store/history.h"
#include "store/versions.h"
#include "store/webhooks/alerts.h"

enum standing {
	HOLDING,
	DISPROVED,
};

struct resolution {
	int64_t group, decided;
	const char *product, *fixed_in, *fixed_after;
	struct arena arena;
};

// That of the group, or of the one that it is merged into. Returns false if there is none.
static bool read_resolution(struct db *db, int64_t group, enum standing standing,
			    struct resolution *resolution)
{
	struct rows row = db_query(
		db,
		"SELECT head.number, head.decided, g.product, head.fixed_in, head.fixed_after"
		" FROM crash_groups g JOIN crash_groups head"
		" ON head.number = coalesce(g.merged_into, g.number)"
		" WHERE g.number = $1 AND CASE $2 WHEN 1 THEN head.regressed IS NOT NULL"
		" ELSE head.status = 'resolved' END",
		sql_int(group), sql_int(standing == DISPROVED));
	if (!rows_next(&row))
		return false;
	*resolution = (struct resolution){ column_int(&row, 0), .decided = column_int(&row, 1) };
	resolution->product = column_copy_text(&row, 2, &resolution->arena);
	resolution->fixed_in = column_copy_text(&row, 3, &resolution->arena);
	resolution->fixed_after = column_copy_text(&row, 4, &resolution->arena);
	return true;
}

static bool disproves(struct db *db, const struct suspect *suspect, const struct resolution *fix)
{
	if (suspect->received < fix->decided)
		return false;
	if (fix->fixed_in)
		return versions_compare(db, fix->product, suspect->version, fix->fixed_in) >= 0;
	if (fix->fixed_after)
		return versions_compare(db, fix->product, suspect->version, fix->fixed_after) > 0;
	// With no versions to go by there is only the clock, which a snapshot reads in seconds.
	return suspect->crashed_at / SECOND >= fix->decided / SECOND;
}

static void reopen(struct db *db, struct resolution *resolution, const struct suspect *suspect)
{
	db_run(db, "UPDATE crash_groups SET status = 'open', regressed = $2 WHERE number = $1",
	       sql_int(resolution->group), sql_int(clock_now()));
	struct rows crash =
		db_query(db, "SELECT id FROM crashes WHERE number = $1", sql_int(suspect->crash));
	struct deed deed = {
		.action = "regress",
		.group = resolution->group,
		.crash_id =
			rows_next(&crash) ? column_copy_text(&crash, 0, &resolution->arena) : NULL,
	};
	if (suspect->version)
		deed.detail = arena_printf(&resolution->arena, "in %s", suspect->version);
	history_add(db, &deed);
	if (!suspect->is_quiet)
		alerts_raise_regression(db, resolution->group, suspect->crash, suspect->version);
}

bool regression_check(struct db *db, int64_t group, const struct suspect *suspect)
{
	struct resolution resolution;
	if (!read_resolution(db, group, HOLDING, &resolution))
		return false;
	bool regresses = disproves(db, suspect, &resolution);
	if (regresses)
		reopen(db, &resolution, suspect);
	arena_deinit(&resolution.arena);
	return regresses;
}

bool regression_is_shown_by(struct db *db, int64_t group, const struct suspect *suspect)
{
	struct resolution resolution;
	if (!read_resolution(db, group, DISPROVED, &resolution))
		return false;
	bool is_shown = disproves(db, suspect, &resolution);
	arena_deinit(&resolution.arena);
	return is_shown;
}

void regression_review(struct db *db, int64_t group, int64_t newcomer, bool is_quiet)
{
	struct resolution resolution;
	if (!read_resolution(db, group, HOLDING, &resolution))
		return;
	// One crash stands for each version. Those that may be announced come first.
	struct rows rows = db_query(
		db,
		"SELECT max(number), max(received), max(crashed_at), version, is_imported"
		" FROM crashes JOIN submissions ON crash = number WHERE group_number "
		"IN " GROUP_FAMILY
		" AND number > (SELECT coalesce(last_crash, 0) FROM crash_groups WHERE number = $3)"
		" AND received >= $2 AND state = 'processed'"
		" GROUP BY is_imported, version ORDER BY is_imported, min(number)",
		sql_int(newcomer), sql_int(resolution.decided), sql_int(resolution.group));
	while (rows_next(&rows)) {
		struct suspect suspect = {
			.crash = column_int(&rows, 0),
			.received = column_int(&rows, 1),
			.crashed_at = column_int(&rows, 2),
			.version = column_text(&rows, 3),
			.is_quiet = is_quiet || column_int(&rows, 4),
		};
		if (disproves(db, &suspect, &resolution)) {
			reopen(db, &resolution, &suspect);
			break;
		}
	}
	arena_deinit(&resolution.arena);
}
