// `unspool webhook`.
#include "clients/cli/commands.h"
#include "clients/cli/members.h"
#include "clients/cli/query.h"
#include "clients/cli/terminal.h"

#define ROUTE "/api/v1/webhooks"
#define MAX_SPIKE_NUMBER 1000000000

struct wanted_webhook {
	const char *events, *format, *window, *minimum, *factor;
};

static void print_events(const json_t *webhook)
{
	const json_t *event;
	size_t i;
	json_array_foreach(json_object_get(webhook, "events"), i, event) {
		const char *name = json_string_value(event) ?: "?";
		print(STYLE_PLAIN, "%s%s", i ? ", " : "      ", name);
		if (strcmp(name, "spike") == 0)
			print(STYLE_FAINT, " (%jd or more in %jds, and %jd times the usual)",
			      member_number(webhook, "spike_minimum"),
			      member_number(webhook, "spike_window"),
			      member_number(webhook, "spike_factor"));
	}
	end_line();
}

static void print_health(const json_t *webhook)
{
	const json_t *attempt = json_object_get(webhook, "last_attempt");
	bool is_delivered = json_is_true(json_object_get(attempt, "delivered"));
	if (json_is_object(attempt))
		print(is_delivered ? STYLE_PLAIN : STYLE_ALARM, "      %s at %s: %s",
		      is_delivered ? "delivered" : "failed", member_text(attempt, "time") ?: "?",
		      member_text(attempt, "result") ?: "?");
	else
		print(STYLE_FAINT, "      nothing sent yet");
	if (member_number(webhook, "waiting"))
		print(STYLE_CAUTION, "; %jd waiting", member_number(webhook, "waiting"));
	if (member_number(webhook, "lost"))
		print(STYLE_ALARM, "; %jd given up", member_number(webhook, "lost"));
	end_line();
}

static void print_webhook(const struct remote *remote, const json_t *webhook)
{
	if (remote->json) {
		print_json_line(webhook);
		return;
	}
	const char *query = member_text(webhook, "q") ?: "";
	print(STYLE_STRONG, "%-4jd", member_number(webhook, "id"));
	print(STYLE_PLACE, "  %s", member_text(webhook, "url") ?: "?");
	print(STYLE_PLAIN, "  %s, for %s", member_text(webhook, "format") ?: "?",
	      *query ? query : "every crash");
	end_line();
	print_events(webhook);
	print_health(webhook);
}

// "90s", "10m" or "10min", "1h" or "1d".
static json_int_t read_seconds(const struct usage *usage, const char *text)
{
	static const json_int_t seconds[] = { 1, 60, 3600, 86400 };
	static const char units[] = "smhd";
	size_t digits = strspn(text, "0123456789");
	const char *unit = text[digits] ? strchr(units, text[digits]) : NULL;
	if (digits == 0 || digits > 9 || !unit ||
	    (text[digits + 1] && strcmp(text + digits, "min") != 0))
		usage_fail(usage,
			   "--spike-window takes a time such as 90s, 10m, 1h or 1d, not '%s'",
			   text);
	return strtoll(text, NULL, 10) * seconds[unit - units];
}

static json_t *split_events(const char *text)
{
	json_t *list = json_array();
	while (*(text += strspn(text, ", "))) {
		size_t size = strcspn(text, ", ");
		json_array_append_new(list, json_stringn(text, size) ?: json_null());
		text += size;
	}
	return list;
}

static void set_count(json_t *body, const char *member, const struct usage *usage, const char *flag,
		      const char *text)
{
	if (text)
		json_object_set_new(body, member,
				    json_integer((json_int_t)options_count(usage, flag, text,
									   MAX_SPIKE_NUMBER)));
}

static bool add(struct remote *remote, const struct usage *usage, char **operands,
		const struct wanted_webhook *wanted)
{
	json_t *body =
		json_pack("{s:s, s:s, s:s*}", "url", operands[0], "q",
			  query_from_operands(remote, operands + 1), "format", wanted->format);
	if (wanted->events)
		json_object_set_new(body, "events", split_events(wanted->events));
	if (wanted->window)
		json_object_set_new(body, "spike_window",
				    json_integer(read_seconds(usage, wanted->window)));
	set_count(body, "spike_minimum", usage, "--spike-minimum", wanted->minimum);
	set_count(body, "spike_factor", usage, "--spike-factor", wanted->factor);
	struct remote_reply reply;
	if (!remote_send(remote, NULL, "POST", ROUTE, body, &reply))
		return false;
	print_webhook(remote, reply.json);
	const char *secret = member_text(reply.json, "secret");
	if (secret && !remote->json) {
		end_line();
		print(STYLE_PLAIN,
		      "Messages are signed with this secret, which is not shown again:");
		end_line();
		print(STYLE_STRONG, "%s", secret);
		end_line();
	}
	remote_reply_deinit(&reply);
	return true;
}

static bool test(struct remote *remote, const char *id, const char *route)
{
	struct remote_reply reply;
	struct http_call call = {
		.url = arena_printf(&remote->arena, "%s/test", route),
		.body = &(struct bytes){ 0 },
	};
	if (!remote_call(remote, id, call, &reply))
		return false;
	bool is_delivered = json_is_true(json_object_get(reply.json, "delivered"));
	const char *result = member_text(reply.json, "result") ?: "?";
	if (remote->json) {
		print_json_line(reply.json);
	} else if (is_delivered) {
		print(STYLE_PLAIN, "webhook %s took the message: %s", id, result);
		end_line();
	} else {
		complain("webhook %s did not take the message: %s", id, result);
	}
	remote_reply_deinit(&reply);
	return is_delivered;
}

static bool remove_webhook(struct remote *remote, const char *id, const char *route)
{
	struct remote_reply reply;
	if (!remote_call(remote, id, (struct http_call){ .method = "DELETE", .url = route },
			 &reply))
		return false;
	if (remote->json) {
		print_json_line(reply.json);
	} else {
		print(STYLE_PLAIN, "removed webhook %s, for %s", id,
		      member_text(reply.json, "url") ?: "?");
		end_line();
	}
	remote_reply_deinit(&reply);
	return true;
}

static bool list(struct remote *remote)
{
	size_t count;
	if (!remote_list(remote, ROUTE, "", print_webhook, &count))
		return false;
	if (count == 0 && !remote->json)
		complain("there are no webhooks; add one with: unspool webhook add URL");
	return true;
}

static bool run(struct remote *remote, const struct usage *usage, char **operands,
		const struct wanted_webhook *wanted)
{
	const char *verb = *operands++;
	bool adds = strcmp(verb, "add") == 0, lists = strcmp(verb, "list") == 0,
	     tests = strcmp(verb, "test") == 0;
	if (!adds && !lists && !tests && strcmp(verb, "remove") != 0)
		usage_fail(usage, "expected add, list, test or remove, not '%s'", verb);
	if (lists && *operands)
		usage_fail(usage, "did not expect '%s'", *operands);
	if (!lists && !(*operands && **operands))
		usage_fail(usage, "expected the webhook's %s", adds ? "URL" : "id");
	if (adds)
		return add(remote, usage, operands, wanted);
	if (wanted->events || wanted->format || wanted->window || wanted->minimum || wanted->factor)
		usage_fail(usage, "--events, --format and the options for spikes are for add");
	if (lists)
		return list(remote);
	bool ok = true;
	for (; *operands; operands++)
		ok &= (tests ? test
			     : remove_webhook)(remote, *operands,
					       arena_printf(&remote->arena, ROUTE "/%s",
							    remote_escape(remote, *operands)));
	return ok;
}

int command_webhook(int argc, char **argv)
{
	struct remote remote = { 0 };
	struct wanted_webhook wanted = { 0 };
	const struct option_spec options[] = {
		{ "events", "LIST", "some of new,regression,spike (default: all)",
		  .text = &wanted.events },
		{ "format", "NAME", "json or slack (default: json, unless the URL is Slack's)",
		  .text = &wanted.format },
		{ "spike-window", "TIME", "over which crashes are counted (default: 1h)",
		  .text = &wanted.window },
		{ "spike-minimum", "N", "the fewest in a window that are a spike (default: 20)",
		  .text = &wanted.minimum },
		{ "spike-factor", "N", "how many times the usual count is a spike (default: 3)",
		  .text = &wanted.factor },
		REMOTE_OPTIONS(&remote),
		{ 0 },
	};
	const struct usage usage = {
		.command = "unspool webhook",
		.operands = "add URL [QUERY] | list | test ID... | remove ID...",
		.about = "Has the server announce new groups, regressions and spikes among the "
			 "crashes\n"
			 "that match a query. It takes an admin token.",
		.options = options,
		.min_operands = 1,
		.max_operands = SIZE_MAX,
		.takes_negations = true,
	};
	char **operands = argv + options_parse(&usage, argc, argv);
	remote_init(&remote, &usage);
	bool ok = run(&remote, &usage, operands, &wanted);
	int status = remote_exit_status(&remote, ok);
	remote_deinit(&remote);
	return status;
}
