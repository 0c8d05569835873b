// unspool top: the groups with the most crashes, or the values of a field that have.
#include "clients/cli/commands.h"
#include "clients/cli/listing.h"
#include "clients/cli/members.h"

#define ROOM_FOR_ALL_COLUMNS 110
#define BAR_SIZE 20

static const struct column group_columns[] = {
	{ "GROUP", .style = STYLE_PLACE, .is_number = true },
	{ "CRASHES", .is_number = true },
	{ "INSTALLS", .is_number = true },
	{ "FIRST", .room_needed = ROOM_FOR_ALL_COLUMNS },
	{ "LAST", .style = STYLE_PLAIN },
	{ "TREND", .style = STYLE_PLACE },
	{ "STATUS", .may_shrink = true },
	{ "PRODUCT", .may_shrink = true, .room_needed = ROOM_FOR_ALL_COLUMNS },
	{ "SIGNATURE", .style = STYLE_STRONG, .may_shrink = true },
	{ 0 },
};

static void add_group(struct table *table, const json_t *group)
{
	bool is_estimate = json_is_true(json_object_get(group, "installations_is_estimate"));
	table_add(table, "%jd", member_number(group, "id"));
	table_add(table, "%jd", member_number(group, "count"));
	table_add(table, "%s%.0jd", is_estimate ? "~" : "", member_number(group, "installations"));
	table_add_time(table, member_text(group, "first_seen"));
	table_add_time(table, member_text(group, "last_seen"));
	table_add_sparkline(table, json_object_get(group, "timeline"));
	table_add_status(table, group);
	table_add(table, "%s", member_text(group, "product") ?: "");
	table_add(table, "%s", member_text(group, "signature") ?: "");
}

static bool list_groups(struct listing *listing, const char *sort)
{
	struct remote *remote = &listing->remote;
	if (!listing_print(listing, "/api/v1/groups", remote_parameter(remote, "sort", sort)))
		return false;
	intmax_t crashes = member_number(listing->first_page, "crashes");
	if (!remote->json && listing->shown == 0)
		complain_of_no_match(remote);
	else if (!remote->json)
		listing_print_total(listing, "group", "s",
				    arena_printf(&remote->arena, ", %jd crash%s", crashes,
						 plural(crashes, "es")));
	return true;
}

static void add_bar(struct table *table, double share)
{
	struct buffer bar = { 0 };
	for (int i = 0; i < BAR_SIZE && i + 0.5 <= share * BAR_SIZE; i++)
		buffer_text(&bar, "█");
	table_add(table, "%s", buffer_string(&bar));
	buffer_deinit(&bar);
}

static void print_breakdown(const char *field, const json_t *breakdown)
{
	const struct column columns[] = {
		{ field, .style = STYLE_STRONG, .may_shrink = true },
		{ "CRASHES", .is_number = true },
		{ "SHARE", .is_number = true },
		{ "", .style = STYLE_PLACE },
		{ 0 },
	};
	struct table table = { .columns = columns };
	intmax_t crashes = member_number(breakdown, "crashes");
	size_t i;
	const json_t *value;
	json_array_foreach(json_object_get(breakdown, "values"), i, value) {
		const char *text = member_text(value, "value") ?: "";
		double share = (double)member_number(value, "count") / (double)crashes;
		table_add(&table, "%s", *text ? text : "(none)");
		table_add(&table, "%jd", member_number(value, "count"));
		table_add_share(&table, share);
		add_bar(&table, share);
	}
	table_print(&table);
	if (i == 0)
		print(STYLE_FAINT, "no %s in ", field);
	bool is_sample = json_is_true(json_object_get(breakdown, "is_sample"));
	print(STYLE_FAINT, "%s%jd crash%s", is_sample ? "a sample of " : "", crashes,
	      plural(crashes, "es"));
	intmax_t others = member_number(breakdown, "other_values");
	if (others)
		print(STYLE_FAINT, "; %jd more value%s", others, plural(others, "s"));
	end_line();
}

static bool list_breakdowns(struct listing *listing, const string_list *fields)
{
	struct remote *remote = &listing->remote;
	bool has_crashes = true;
	for (size_t i = 0; i < fields->count && has_crashes; i++) {
		struct http_call call = {
			.url = arena_printf(&remote->arena, "/api/v1/breakdown?limit=%ju%s%s",
					    (uintmax_t)min_u64(listing->limit, MAX_PAGE_SIZE),
					    remote_parameter(remote, "by", fields->items[i]),
					    query_parameter(remote)),
		};
		struct remote_reply reply;
		if (!remote_call(remote, NULL, call, &reply))
			return false;
		if (remote->json) {
			print_json_line(reply.json);
		} else if ((has_crashes = member_number(reply.json, "crashes") > 0)) {
			if (i > 0)
				end_line();
			print_breakdown(fields->items[i], reply.json);
		} else {
			complain_of_no_match(remote);
		}
		remote_reply_deinit(&reply);
	}
	return true;
}

// As the server spells it.
static const char *read_order(const struct usage *usage, const char *typed)
{
	static const char *const orders[][2] = {
		{ "count", "crashes" },
		{ "installations", "installs" },
		{ "first_seen", "first-seen" },
		{ "last_seen", "last-seen" },
	};
	for (size_t i = 0; i < COUNT_OF(orders); i++)
		if (strcmp(typed, orders[i][0]) == 0 || strcmp(typed, orders[i][1]) == 0)
			return orders[i][0];
	usage_fail(usage, "--sort takes count, installations, first-seen or last-seen, not '%s'",
		   typed);
}

int command_top(int argc, char **argv)
{
	struct listing listing = { .table.columns = group_columns, .add_row = add_group };
	const char *sort = NULL;
	string_list fields = { 0 };
	const struct option_spec options[] = {
		{ "sort", "ORDER", "count (the default), installations, first-seen or last-seen",
		  .text = &sort },
		{ "by", "FIELD", "count by a field or an annotation instead; may be repeated",
		  .list = &fields },
		LISTING_OPTIONS(&listing),
		{ 0 },
	};
	const struct usage usage = {
		.command = "unspool top",
		.operands = "[QUERY]",
		.about = "Lists the groups of the crashes that match, the largest first. For "
			 "example:\n\n"
			 "  unspool top product:Shop since:7d status:open\n"
			 "  unspool top group:12 --by version --by os",
		.options = options,
	};
	listing_init(&listing, usage, argc, argv);
	if (sort && fields.count > 0)
		usage_fail(&usage, "--sort is for groups; --by always sorts by count");
	bool ok = fields.count > 0 ? list_breakdowns(&listing, &fields)
				   : list_groups(&listing, read_order(&usage, sort ?: "count"));
	vector_deinit(&fields);
	return listing_finish(&listing, ok);
}
