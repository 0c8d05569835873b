// unspool compare: how one version's crashes differ from another's.
#include "clients/cli/cells.h"
#include "clients/cli/commands.h"
#include "clients/cli/members.h"
#include "clients/cli/query.h"

static const struct verdict {
	const char *name, *words;
	enum style style;
	int exit_status;
} verdicts[] = {
	{ "no_worse", "No worse", STYLE_STRONG, EXIT_DONE },
	{ "worse", "Worse", STYLE_ALARM, 3 },
	{ "too_little_data", "Too little data", STYLE_CAUTION, 4 },
};

// Or NULL.
static const struct verdict *verdict_of(const json_t *comparison)
{
	for (size_t i = 0; i < COUNT_OF(verdicts); i++)
		if (strcmp(member_text(comparison, "verdict") ?: "", verdicts[i].name) == 0)
			return &verdicts[i];
	return NULL;
}

static void add_side(struct table *table, const json_t *change, const char *count,
		     const char *share)
{
	table_add_share(table, json_number_value(json_object_get(change, share)));
	table_add(table, "(%jd)", member_number(change, count));
}

// Returns whether any change may be chance.
static bool add_changes(struct table *table, const json_t *comparison, const char *kind)
{
	bool has_doubt = false;
	size_t i;
	const json_t *change;
	json_array_foreach(json_object_get(comparison, kind), i, change) {
		bool is_doubtful = !json_is_true(json_object_get(change, "is_significant"));
		has_doubt |= is_doubtful;
		table_add(table, "%s%s", kind, is_doubtful ? "?" : "");
		table_add(table, "%jd", member_number(change, "id"));
		add_side(table, change, "from_count", "from_share");
		add_side(table, change, "to_count", "to_share");
		table_add_status(table, change);
		table_add(table, "%s", member_text(change, "signature") ?: "");
	}
	return has_doubt;
}

static void print_changes(const json_t *comparison, const char *from, const char *to)
{
	static const char *const kinds[] = { "new", "worse", "gone", "better" };
	const struct column columns[] = {
		{ "CHANGE", .style = STYLE_CAUTION },
		{ "GROUP", .style = STYLE_PLACE, .is_number = true },
		{ from, .is_number = true, .may_shrink = true },
		{ "", .style = STYLE_FAINT },
		{ to, .is_number = true, .may_shrink = true },
		{ "", .style = STYLE_FAINT },
		{ "STATUS", .may_shrink = true },
		{ "SIGNATURE", .style = STYLE_STRONG, .may_shrink = true },
		{ 0 },
	};
	struct table table = { .columns = columns };
	bool has_doubt = false;
	for (size_t i = 0; i < COUNT_OF(kinds); i++)
		has_doubt |= add_changes(&table, comparison, kinds[i]);
	if (table.cells.count > 0)
		end_line();
	table_print(&table);
	intmax_t others = member_number(comparison, "others");
	if (others) {
		print(STYLE_FAINT, "%jd smaller change%s left out", others, plural(others, "s"));
		end_line();
	}
	if (has_doubt) {
		print(STYLE_FAINT, "? marks a change that may be chance");
		end_line();
	}
}

static const char *print_side(const json_t *comparison, const char *key)
{
	const json_t *side = json_object_get(comparison, key);
	const char *version = member_text(side, "version") ?: "?";
	intmax_t crashes = member_number(side, "crashes"), ignored = member_number(side, "ignored");
	print(STYLE_STRONG, "%s", version);
	print(STYLE_PLAIN, " (%jd crash%s", crashes, plural(crashes, "es"));
	if (ignored > 0)
		print(STYLE_PLAIN, ", besides %jd ignored", ignored);
	print(STYLE_PLAIN, ")");
	return version;
}

static void print_comparison(const json_t *comparison, const struct verdict *verdict)
{
	if (member_text(comparison, "product"))
		print(STYLE_STRONG, "%s ", member_text(comparison, "product"));
	const char *from = print_side(comparison, "from");
	print(STYLE_PLAIN, " to ");
	const char *to = print_side(comparison, "to");
	end_line();
	print_changes(comparison, from, to);
	end_line();
	print(verdict->style, "%s", verdict->words);
	print(STYLE_PLAIN, ": %s", member_text(comparison, "reason") ?: "");
	end_line();
}

static int compare(struct remote *remote, const char *from, const char *to)
{
	struct http_call call = {
		.url = arena_printf(&remote->arena, "/api/v1/compare?from=%s%s%s",
				    remote_escape(remote, from), remote_parameter(remote, "to", to),
				    query_parameter(remote)),
	};
	struct remote_reply reply;
	if (!remote_call(remote, NULL, call, &reply))
		return remote_exit_status(remote, false);
	const struct verdict *verdict = verdict_of(reply.json);
	if (!verdict)
		complain("the server's answer has no verdict that this version of unspool knows");
	else if (remote->json)
		print_json_line(reply.json);
	else
		print_comparison(reply.json, verdict);
	remote_reply_deinit(&reply);
	return verdict ? verdict->exit_status : EXIT_FAILED;
}

int command_compare(int argc, char **argv)
{
	struct remote remote = { 0 };
	const struct usage usage = {
		.command = "unspool compare",
		.operands = "A B [QUERY]",
		.about = "Lists the groups that are new, worse, gone and better in version B than "
			 "in A, by\n"
			 "their share of each version's crashes. The exit status is 0 if B is no "
			 "worse, 3 if\n"
			 "it is worse, and 4 if there are too few crashes to tell.",
		.options = (const struct option_spec[]){ REMOTE_OPTIONS(&remote), { 0 } },
		.min_operands = 2,
		.max_operands = SIZE_MAX,
		.takes_negations = true,
	};
	char **operands = argv + options_parse(&usage, argc, argv);
	if (!*operands[0] || !*operands[1] || strcmp(operands[0], operands[1]) == 0)
		usage_fail(&usage, "name two different versions, the older first");
	remote_init(&remote, &usage);
	query_from_operands(&remote, operands + 2);
	int status = compare(&remote, operands[0], operands[1]);
	remote_deinit(&remote);
	return status;
}
