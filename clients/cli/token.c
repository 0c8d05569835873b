// `unspool token`.
#include "clients/cli/commands.h"
#include "clients/cli/members.h"
#include "clients/cli/remote.h"
#include "clients/cli/terminal.h"

#define ROUTE "/api/v1/tokens"

struct wanted_token {
	const char *role, *product, *value;
	bool download;
};

static void print_token(const json_t *token)
{
	const char *product = member_text(token, "product"),
		   *role = member_text(token, "role") ?: "?";
	print(STYLE_STRONG, "%-24s", member_text(token, "name") ?: "?");
	print(STYLE_PLAIN, "  %-7s", role);
	print(STYLE_FAINT, "  %s", member_text(token, "created") ?: "?");
	if (product)
		print(STYLE_PLACE, "  for %s", product);
	if (json_is_true(json_object_get(token, "download")) && strcmp(role, "admin") != 0)
		print(STYLE_CAUTION, "  may download dumps");
	end_line();
}

static void print_lines_to_paste(const json_t *token)
{
	static const struct {
		const char *member, *label;
	} lines[] = {
		{ "token", "Token" },
		{ "url", "Server" },
		{ "submit_url", "Crashpad, Breakpad" },
		{ "dsn", "Sentry DSN" },
		{ "sym_upload_url", "sym_upload" },
		{ "symbol_server_url", "Symbol server" },
	};
	print_token(token);
	end_line();
	for (size_t i = 0; i < COUNT_OF(lines); i++) {
		const char *text = member_text(token, lines[i].member);
		if (!text)
			continue;
		print(STYLE_FAINT, "%-20s", lines[i].label);
		print(STYLE_PLAIN, "%s", text);
		end_line();
	}
	end_line();
	print(STYLE_PLAIN, "The server keeps only its hash, so it cannot be shown again.");
	end_line();
}

static bool create_token(struct remote *remote, const char *name, const struct wanted_token *wanted)
{
	json_t *request = json_pack("{s:s, s:s, s:s*, s:s*, s:b}", "name", name, "role",
				    wanted->role, "product", wanted->product, "value",
				    wanted->value, "download", wanted->download);
	char *text = json_dumps(request, 0);
	json_decref(request);
	struct bytes body = bytes_of_string(text ?: "");
	struct remote_reply reply;
	bool ok = remote_call(remote, NULL, (struct http_call){ .url = ROUTE, .body = &body },
			      &reply);
	free(text);
	if (ok && remote->json)
		print_json_line(reply.json);
	else if (ok)
		print_lines_to_paste(reply.json);
	remote_reply_deinit(&reply);
	return ok;
}

static void print_listed(const struct remote *remote, const json_t *token)
{
	if (remote->json)
		print_json_line(token);
	else
		print_token(token);
}

static bool revoke_token(struct remote *remote, const char *name)
{
	struct http_call call = {
		.method = "DELETE",
		.url = arena_printf(&remote->arena, ROUTE "/%s", remote_escape(remote, name)),
	};
	struct remote_reply reply;
	if (!remote_call(remote, name, call, &reply))
		return false;
	if (!remote->json)
		print(STYLE_PLAIN, "revoked  ");
	print_listed(remote, reply.json);
	if (strcmp(name, "admin") == 0)
		complain("the server has written a new one to admin-token, in its data folder");
	remote_reply_deinit(&reply);
	return true;
}

static bool is_utf8(const char *text)
{
	json_t *string = json_string(text ?: "");
	bool is_sound = string != NULL;
	json_decref(string);
	return is_sound;
}

static void check_operands(const struct usage *usage, char **operands,
			   const struct wanted_token *wanted)
{
	const char *verb = operands[0];
	bool creates = strcmp(verb, "create") == 0, lists = strcmp(verb, "list") == 0;
	if (!creates && !lists && strcmp(verb, "revoke") != 0)
		usage_fail(usage, "expected create, list or revoke, not '%s'", verb);
	if (!lists && (!operands[1] || !*operands[1]))
		usage_fail(usage, "expected the token's name");
	if ((lists && operands[1]) || (creates && operands[2]))
		usage_fail(usage, "did not expect '%s'", operands[lists ? 1 : 2]);
	if (creates && !wanted->role)
		usage_fail(usage, "expected --role submit, symbols, read, triage or admin");
	if (!creates && (wanted->role || wanted->product || wanted->value || wanted->download))
		usage_fail(usage, "--role, --product, --download and --value are for create");
	if (creates && !(is_utf8(operands[1]) && is_utf8(wanted->role) &&
			 is_utf8(wanted->product) && is_utf8(wanted->value)))
		usage_fail(usage, "the name and the options must be in UTF-8");
}

int command_token(int argc, char **argv)
{
	struct remote remote = { 0 };
	struct wanted_token wanted = { 0 };
	const struct option_spec options[] = {
		{ "role", "ROLE", "submit, symbols, read, triage or admin", .text = &wanted.role },
		{ "product", "NAME", "file all of a submit token's crashes under this product",
		  .text = &wanted.product },
		{ "download", NULL, "let a read or triage token fetch dumps and attachments",
		  .flag = &wanted.download },
		{ "value", "KEY", "adopt a key that is in use already, such as a Sentry DSN's",
		  .text = &wanted.value },
		REMOTE_OPTIONS(&remote),
		{ 0 },
	};
	const struct usage usage = {
		.command = "unspool token",
		.operands = "create NAME --role ROLE | list | revoke NAME...",
		.about = "Makes, lists or revokes the server's tokens, which takes an admin token. "
			 "A submit\n"
			 "token sends crashes, and is safe to ship inside an application. A "
			 "symbols token\n"
			 "uploads and fetches symbols. Read and triage tokens see reports and "
			 "symbols.",
		.options = options,
		.min_operands = 1,
		.max_operands = SIZE_MAX,
	};
	char **operands = argv + options_parse(&usage, argc, argv);
	check_operands(&usage, operands, &wanted);
	remote_init(&remote, &usage);
	bool ok = true;
	if (strcmp(operands[0], "create") == 0)
		ok = create_token(&remote, operands[1], &wanted);
	else if (strcmp(operands[0], "list") == 0)
		ok = remote_list(&remote, ROUTE, "", print_listed, &(size_t){ 0 });
	else
		for (char **name = operands + 1; *name; name++)
			ok &= revoke_token(&remote, *name);
	remote_deinit(&remote);
	return ok ? EXIT_DONE : EXIT_FAILED;
}
