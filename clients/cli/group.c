// `unspool group`.
#include "clients/cli/commands.h"
#include "clients/cli/group_page.h"
#include "clients/cli/history.h"
#include "clients/cli/query.h"
#include "clients/cli/terminal.h"

#include <ctype.h>

#define HISTORY_SHOWN 50

enum operands {
	MORE_IDS, // each of which is changed alike
	ONE_VALUE,
	WORDS,
	SOME_GROUPS,
	ANY_GROUPS,
};

static const struct verb {
	const char *name, *synopsis;
	enum operands operands; // after the first id
	const char *route;	// after the group's own; NULL to PATCH that
	const char *member, *value;
} verbs[] = {
	{ "resolve", "ID...", MORE_IDS, NULL, "status", "resolved" },
	{ "ignore", "ID...", MORE_IDS, NULL, "status", "ignored" },
	{ "reopen", "ID...", MORE_IDS, NULL, "status", "open" },
	{ "assign", "ID NAME", ONE_VALUE, NULL, "assignee", NULL },
	{ "unassign", "ID...", MORE_IDS, NULL, "assignee", "" },
	{ "link", "ID URL", ONE_VALUE, NULL, "link", NULL },
	{ "unlink", "ID...", MORE_IDS, NULL, "link", "" },
	{ "note", "ID TEXT", WORDS, "/notes", "text", NULL },
	{ "merge", "ID OTHER...", SOME_GROUPS, "/merge", "groups", NULL },
	{ "unmerge", "ID [OTHER...]", ANY_GROUPS, "/unmerge", "groups", NULL },
};

struct group_command {
	struct remote remote;
	const struct usage *usage;
	const char *fixed_in;
	string_list fields;
};

static bool show(struct group_command *c, char **operands)
{
	struct remote *remote = &c->remote;
	const char *id = group_operand(c->usage, operands[0]);
	query_from_operands(remote, operands + 1);
	const char *url =
		arena_printf(&remote->arena, "/api/v1/groups/%s?%s", id, query_parameter(remote));
	vector_each(field, &c->fields)
		url = arena_printf(&remote->arena, "%s%s", url,
				   remote_parameter(remote, "by", *field));
	struct remote_reply reply;
	if (!remote_call(remote, NULL, (struct http_call){ .url = url }, &reply))
		return false;
	(remote->json ? print_json_line : print_group_page)(reply.json);
	remote_reply_deinit(&reply);
	return remote->json || print_history(remote, id, HISTORY_SHOWN, "History");
}

static json_t *list_groups(const struct usage *usage, char **operands)
{
	json_t *list = json_array();
	for (; *operands; operands++)
		json_array_append_new(
			list, json_integer(strtoll(group_operand(usage, *operands), NULL, 10)));
	return list;
}

static const char *join_words(struct arena *arena, char **words)
{
	const char *text = *words;
	while (*++words)
		text = arena_printf(arena, "%s %s", text, *words);
	return text;
}

// Or NULL, for text that is not UTF-8.
static json_t *make_body(struct group_command *c, const struct verb *verb, char **rest)
{
	if (verb->operands == MORE_IDS) {
		// A resolution with no version replaces one that had a version.
		const char *fixed_in =
			strcmp(verb->value, "resolved") == 0 ? c->fixed_in ?: "" : NULL;
		return fixed_in ? json_pack("{s:s, s:s}", verb->member, verb->value, "fixed_in",
					    fixed_in)
				: json_pack("{s:s}", verb->member, verb->value);
	}
	if (verb->operands == ONE_VALUE || verb->operands == WORDS)
		return json_pack("{s:s}", verb->member, join_words(&c->remote.arena, rest));
	return *rest ? json_pack("{s:o}", verb->member, list_groups(c->usage, rest))
		     : json_object();
}

static bool change(struct group_command *c, const struct verb *verb, char **operands)
{
	struct remote *remote = &c->remote;
	const char *route = arena_printf(&remote->arena, "/api/v1/groups/%s%s",
					 group_operand(c->usage, operands[0]), verb->route ?: "");
	struct remote_reply reply;
	if (!remote_send(remote, NULL, verb->route ? "POST" : "PATCH", route,
			 make_body(c, verb, operands + 1), &reply))
		return false;
	(remote->json ? print_json_line : print_group_state)(reply.json);
	remote_reply_deinit(&reply);
	return true;
}

// Before anything is changed, so that a slip in the last operand leaves the first alone.
static void check_operands(const struct usage *usage, const struct verb *verb, char **operands)
{
	size_t count = 0;
	while (operands[count])
		count++;
	bool takes_text = verb->operands == ONE_VALUE || verb->operands == WORDS;
	size_t least = takes_text || verb->operands == SOME_GROUPS ? 2 : 1;
	if (count < least || (verb->operands == ONE_VALUE && (count > 2 || !*operands[1])))
		usage_fail(usage, "expected %s %s", verb->name, verb->synopsis);
	for (size_t i = 0; i < (takes_text ? 1 : count); i++)
		group_operand(usage, operands[i]);
}

static const struct verb *find_verb(const struct usage *usage, char **operands)
{
	bool starts_with_id = isdigit((uint8_t) * *operands) || **operands == '#';
	for (const struct verb *verb = verbs; verb < verbs + COUNT_OF(verbs); verb++) {
		if (strcmp(operands[0], verb->name) == 0)
			return verb;
		// It would be taken for a query, and seem to have worked.
		if (starts_with_id && strcmp(operands[1] ?: "", verb->name) == 0)
			usage_fail(usage, "the verb comes first: %s %s", verb->name,
				   verb->synopsis);
	}
	if (!starts_with_id && !(strcmp(operands[0], "show") == 0 && operands[1]))
		usage_fail(usage, "expected a group's id, or a verb and an id, not '%s'",
			   operands[0]);
	return NULL;
}

static bool run(struct group_command *c, char **operands)
{
	const struct verb *verb = find_verb(c->usage, operands);
	if (c->fixed_in && !(verb && strcmp(verb->name, "resolve") == 0 && *c->fixed_in))
		usage_fail(c->usage, "--in is for resolve, and takes a version");
	if (!verb)
		return show(c, operands + (strcmp(operands[0], "show") == 0));
	if (c->fields.count > 0)
		usage_fail(c->usage, "--by is for printing a group");
	check_operands(c->usage, verb, ++operands);
	bool ok = change(c, verb, operands);
	while (verb->operands == MORE_IDS && *++operands)
		ok &= change(c, verb, operands);
	return ok;
}

int command_group(int argc, char **argv)
{
	struct group_command c = { 0 };
	const struct option_spec options[] = {
		{ "in", "VERSION", "for resolve: the first version that has the fix",
		  .text = &c.fixed_in },
		{ "by", "FIELD", "break the crashes down by this field; may be repeated",
		  .list = &c.fields },
		REMOTE_OPTIONS(&c.remote),
		{ 0 },
	};
	const struct usage usage = {
		.command = "unspool group",
		.operands = "ID [QUERY] | VERB ID...",
		.about = "Prints a group, counting the crashes that match the query; or with a "
			 "triage "
			 "token,\nchanges it:\n\n"
			 "  resolve ID... [--in VERSION]  until it crashes in that version or a "
			 "later one\n"
			 "  ignore ID...                  no webhook hears of it\n"
			 "  reopen ID...\n"
			 "  assign ID NAME, unassign ID...\n"
			 "  link ID URL, unlink ID...     the bug in your tracker\n"
			 "  note ID TEXT\n"
			 "  merge ID OTHER...             into the first\n"
			 "  unmerge ID [OTHER...]",
		.options = options,
		.min_operands = 1,
		.max_operands = SIZE_MAX,
		.takes_negations = true,
	};
	char **operands = argv + options_parse(&usage, argc, argv);
	c.usage = &usage;
	remote_init(&c.remote, &usage);
	int status = remote_exit_status(&c.remote, run(&c, operands));
	vector_deinit(&c.fields);
	remote_deinit(&c.remote);
	return status;
}
