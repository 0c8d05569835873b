// unspool symbols missing: the modules whose symbols would mend the most crashes.
#include "clients/cli/listing.h"
#include "clients/cli/members.h"
#include "clients/cli/symbols/symbols.h"

static const struct column columns[] = {
	{ "CRASHES", .is_number = true },
	{ "MODULE", .style = STYLE_STRONG, .may_shrink = true },
	{ "ID", .style = STYLE_PLACE },
	{ 0 },
};

static void add_module(struct table *table, const json_t *module)
{
	// A Windows code id names only the executable, and is shorter than any debug id.
	const char *code_id = member_text(module, "code_id") ?: "",
		   *debug_id = member_text(module, "debug_id") ?: "";
	table_add(table, "%jd", member_number(module, "crashes"));
	table_add(table, "%s", member_text(module, "name") ?: "");
	table_add(table, "%s", strlen(code_id) >= strlen(debug_id) ? code_id : debug_id);
}

int symbols_missing(int argc, char **argv)
{
	struct listing listing = { .table.columns = columns, .add_row = add_module };
	const struct usage usage = {
		.command = "unspool symbols missing",
		.operands = "[QUERY]",
		.about = "Lists the modules that lack symbols, by how many of the matching crashes "
			 "they\n"
			 "would mend. Those are processed again by themselves once the symbols "
			 "arrive.",
		.options = (const struct option_spec[]){ LISTING_OPTIONS(&listing), { 0 } },
	};
	listing_init(&listing, usage, argc, argv);
	bool ok = listing_print(&listing, SYMBOLS_ROUTE "/missing", "");
	if (ok && !listing.remote.json && listing.shown == 0)
		complain("no crash%s lacks symbols", *listing.remote.query ? " that matches" : "");
	else if (ok && !listing.remote.json)
		listing_print_total(&listing, "module", "s", "");
	return listing_finish(&listing, ok);
}
