// unspool search: the crashes that match a query.
#include "clients/cli/commands.h"
#include "clients/cli/listing.h"
#include "clients/cli/members.h"

#include <limits.h>

#define SHORT_ID_SIZE 8
#define ROOM_FOR_WHOLE_IDS 140

static const struct column columns[] = {
	{ "ID", .style = STYLE_PLACE },
	{ "CRASHED", .style = STYLE_PLAIN },
	{ "PRODUCT", .may_shrink = true },
	{ "VERSION", .may_shrink = true },
	{ "GROUP", .is_number = true },
	{ "SIGNATURE", .style = STYLE_STRONG, .may_shrink = true },
	{ 0 },
};

static void add_crash(struct table *table, const json_t *crash)
{
	size_t room = terminal_width();
	table_add(table, "%.*s", room && room < ROOM_FOR_WHOLE_IDS ? SHORT_ID_SIZE : INT_MAX,
		  member_text(crash, "id") ?: "");
	table_add_time(table, member_text(crash, "crashed_at"));
	table_add(table, "%s", member_text(crash, "product") ?: "");
	table_add(table, "%s", member_text(crash, "version") ?: "");
	table_add(table, "%.0jd", member_number(json_object_get(crash, "group"), "id"));
	const char *signature = member_text(crash, "signature"),
		   *error = member_text(crash, "error");
	if (signature)
		table_add(table, "%s", signature);
	else
		table_add(table, "(%s%s%s)", member_text(crash, "state") ?: "?", error ? ": " : "",
			  error ?: "");
}

int command_search(int argc, char **argv)
{
	struct listing listing = { .table.columns = columns, .add_row = add_crash };
	const struct usage usage = {
		.command = "unspool search",
		.operands = "[QUERY]",
		.about = "Lists the crashes that match, the last to arrive first. For example:\n\n"
			 "  unspool search product:Shop since:7d function:parse_row -os:Windows*\n"
			 "  unspool search CrashID=bp-1b9e4c1a",
		.options = (const struct option_spec[]){ LISTING_OPTIONS(&listing), { 0 } },
	};
	listing_init(&listing, usage, argc, argv);
	bool ok = listing_print(&listing, CRASHES_ROUTE, "");
	if (ok && !listing.remote.json && listing.shown == 0)
		complain_of_no_match(&listing.remote);
	else if (ok && !listing.remote.json)
		listing_print_total(&listing, "crash", "es", "");
	return listing_finish(&listing, ok);
}
