// `unspool history`.
#include "clients/cli/history.h"

#include "clients/cli/commands.h"
#include "clients/cli/members.h"
#include "clients/cli/terminal.h"

#define MAX_PAGE 1000

// A note may have many lines.
static void print_detail(const char *detail)
{
	struct bytes rest = bytes_of_string(detail);
	for (bool is_first = true; rest.size > 0; is_first = false) {
		struct bytes line = bytes_take_until(&rest, '\n');
		if (!is_first)
			end_line();
		print(STYLE_PLAIN, "%*s%.*s", is_first ? 2 : 24, "", (int)line.size, line.data);
	}
}

static void print_entry(const json_t *entry, bool names_group)
{
	const char *crash = member_text(entry, "crash");
	print(STYLE_FAINT, "%s", member_text(entry, "time") ?: "?");
	print(STYLE_PLACE, "  %-12s", member_text(entry, "actor") ?: "-");
	print(STYLE_STRONG, "  %s", member_text(entry, "action") ?: "?");
	if (names_group && member_number(entry, "group"))
		print(STYLE_PLAIN, "  group %jd", member_number(entry, "group"));
	print_detail(member_text(entry, "detail") ?: "");
	if (crash)
		print(STYLE_FAINT, "  crash %s", crash);
	end_line();
}

static bool fetch_entries(struct remote *remote, const char *group, size_t limit, json_t *entries,
			  intmax_t *total)
{
	const char *route = group ? arena_printf(&remote->arena, "/api/v1/groups/%s/history", group)
				  : "/api/v1/history";
	for (const char *cursor = ""; cursor && json_array_size(entries) < limit;) {
		size_t wanted = min_u64(limit - json_array_size(entries), MAX_PAGE);
		struct http_call call = {
			.url = arena_printf(&remote->arena, "%s?limit=%zu&cursor=%s", route, wanted,
					    cursor),
		};
		struct remote_reply page;
		if (!remote_call(remote, NULL, call, &page))
			return false;
		json_t *items = json_object_get(page.json, "items");
		const char *next = json_array_size(items) ? member_text(page.json, "next") : NULL;
		json_array_extend(entries, items);
		cursor = next ? remote_escape(remote, next) : NULL;
		*total = member_number(page.json, "total");
		remote_reply_deinit(&page);
	}
	return true;
}

bool print_history(struct remote *remote, const char *group, size_t limit, const char *heading)
{
	json_t *entries = json_array();
	intmax_t total = 0;
	bool ok = fetch_entries(remote, group, limit, entries, &total);
	size_t count = json_array_size(entries);
	if (heading && count > 0) {
		end_line();
		print(STYLE_STRONG, "%s", heading);
		end_line();
	}
	for (size_t i = 0; i < count; i++)
		if (remote->json)
			print_json_line(json_array_get(entries, i));
		else
			print_entry(json_array_get(entries, count - 1 - i), !group);
	if (ok && total > (intmax_t)count)
		complain("these are the latest %zu of %jd; `unspool history%s%s --limit N` shows "
			 "more",
			 count, total, group ? " " : "", group ?: "");
	json_decref(entries);
	return ok;
}

const char *group_operand(const struct usage *usage, const char *operand)
{
	const char *id = operand + (*operand == '#');
	size_t digits = strspn(id, "0123456789");
	if (digits == 0 || digits > 18 || id[digits])
		usage_fail(usage, "expected a group's id, which `unspool top` shows, not '%s'",
			   operand);
	return id;
}

int command_history(int argc, char **argv)
{
	struct remote remote = { 0 };
	const char *limit = NULL;
	const struct option_spec options[] = {
		{ "limit", "N", "how many of the latest to list (default: 100)", .text = &limit },
		REMOTE_OPTIONS(&remote),
		{ 0 },
	};
	const struct usage usage = {
		.command = "unspool history",
		.operands = "[GROUP]",
		.about = "Lists who changed, downloaded or deleted what, by the name of their "
			 "token.\n"
			 "Without a group it lists everything, which takes an admin token.",
		.options = options,
		.max_operands = 1,
	};
	const char *operand = argv[options_parse(&usage, argc, argv)];
	const char *group = operand ? group_operand(&usage, operand) : NULL;
	size_t most = options_count(&usage, "--limit", limit ?: "100", 1000000);
	remote_init(&remote, &usage);
	bool ok = print_history(&remote, group, most, NULL);
	remote_deinit(&remote);
	return ok ? EXIT_DONE : EXIT_FAILED;
}
