#include "clients/cli/remote.h"

#include "clients/cli/members.h"
#include "clients/cli/terminal.h"
#include "unwind/include/unspool.h"

#include <ctype.h>
#include <signal.h>

#define TOKEN_ADVICE                                                                             \
	"pass --token or set UNSPOOL_TOKEN; the first token is in admin-token, in the server's " \
	"data folder"

void remote_init(struct remote *remote, const struct usage *usage)
{
	if (remote->token && !*remote->token)
		remote->token = NULL;
	for (const char *c = remote->token ?: ""; *c; c++)
		if (!isgraph((unsigned char)*c))
			usage_fail(usage, "the token holds a space or a control character");

	struct bytes url = bytes_of_string(remote->server ?: DEFAULT_SERVER);
	while (url.size > 0 && url.data[url.size - 1] == '/')
		url.size--;
	if (!bytes_start_with(url, "http://") && !bytes_start_with(url, "https://"))
		usage_fail(usage,
			   "the server's URL should begin with http:// or https://, unlike '%s'",
			   remote->server);
	remote->server = arena_string(&remote->arena, url);

	struct error err;
	remote->client = http_client_create(&err);
	if (!remote->client) {
		complain("%s", err.message);
		exit(EXIT_FAILED);
	}
}

void remote_deinit(struct remote *remote)
{
	http_client_destroy(remote->client);
	arena_deinit(&remote->arena);
}

const char *remote_escape(struct remote *remote, const char *text)
{
	return http_client_escape(remote->client, &remote->arena, text);
}

const char *remote_parameter(struct remote *remote, const char *name, const char *value)
{
	return value ? arena_printf(&remote->arena, "&%s=%s", name, remote_escape(remote, value))
		     : "";
}

void print_json_line(const json_t *value)
{
	end_progress();
	json_dumpf(value, stdout, JSON_COMPACT | JSON_ENSURE_ASCII | JSON_ENCODE_ANY);
	end_line();
}

// These two return false, with the message for the user in `err`.

static bool explain_silence(struct remote *remote, struct error *err)
{
	remote->given_up = err->code == ERR_NOT_FOUND || err->code == ERR_UNSUPPORTED;
	if (remote->given_up)
		error_set(err, err->code,
			  "cannot reach %s (%s); start unspoold, or name the server with --server "
			  "or UNSPOOL_URL",
			  remote->server, err->message);
	return false;
}

static bool explain_refusal(struct remote *remote, const struct remote_reply *reply,
			    struct error *err)
{
	long status = reply->http.status;
	const char *detail = member_text(reply->json, "detail");
	if (status == 415 && remote->wrong_kind_advice)
		detail = remote->wrong_kind_advice;
	remote->given_up = status == 401 || status == 403;
	if (status == 401)
		return error_set(err, ERR_INVALID, "%s %s: " TOKEN_ADVICE, remote->server,
				 remote->token ? "does not accept this token" : "needs a token");
	if (detail)
		return error_set(err, ERR_INVALID, "%s", detail);
	return error_set(err, ERR_MALFORMED,
			 "%s gave an answer (HTTP %ld) that is not Unspool's; check --server or "
			 "UNSPOOL_URL, and any proxy on the way",
			 remote->server, status);
}

static bool exchange(struct remote *remote, const struct http_call *call,
		     struct remote_reply *reply, struct error *err)
{
	if (!http_client_call(remote->client, call, &reply->http, err))
		return explain_silence(remote, err);
	const struct buffer *body = &reply->http.body;
	reply->json = json_loadb((const char *)body->data, body->size, JSON_ALLOW_NUL, NULL);
	bool accepted = reply->http.status / 100 == 2 && json_is_object(reply->json);
	return accepted || (remote->may_be_absent && reply->http.status == 404) ||
	       explain_refusal(remote, reply, err);
}

static void show_warning(struct remote *remote, const char *warning)
{
	// Every page of a list has the same one.
	if (!warning || strcmp(warning, remote->warning ?: "") == 0)
		return;
	remote->warning = arena_string(&remote->arena, bytes_of_string(warning));
	complain("%s", warning);
}

static void show_mistake(struct remote *remote, const json_t *problem)
{
	if (!remote->query || !json_is_integer(json_object_get(problem, "position")))
		return;
	remote->is_query_mistaken = true;
	point_at(remote->query, (size_t)member_number(problem, "position"),
		 (size_t)member_number(problem, "length"));
}

bool remote_call(struct remote *remote, const char *subject, struct http_call call,
		 struct remote_reply *reply)
{
	*reply = (struct remote_reply){ 0 };
	if (remote->given_up)
		return false;
	call.url = arena_printf(&remote->arena, "%s%s", remote->server, call.url);
	call.token = remote->token;
	call.max_reply_size = 2 * UNSPOOL_MAX_REPORT_SIZE;
	struct error err;
	// A server may refuse an upload by hanging up in the middle of it.
	sighandler_t on_broken_pipe = signal(SIGPIPE, SIG_IGN);
	bool ok = exchange(remote, &call, reply, &err);
	signal(SIGPIPE, on_broken_pipe);
	if (ok) {
		show_warning(remote, member_text(reply->json, "warning"));
		return true;
	}
	if (subject && !remote->given_up)
		complain("%s: %s", subject, err.message);
	else
		complain("%s", err.message);
	show_mistake(remote, reply->json);
	remote_reply_deinit(reply);
	return false;
}

bool remote_send(struct remote *remote, const char *subject, const char *method, const char *route,
		 json_t *body, struct remote_reply *reply)
{
	char *text = json_dumps(body, JSON_COMPACT);
	json_decref(body);
	if (!text) {
		// Which is why jansson refuses to build a value, short of running out of memory.
		complain("the command line holds text that is not UTF-8");
		*reply = (struct remote_reply){ 0 };
		return false;
	}
	struct bytes bytes = bytes_of_string(text);
	struct http_call call = {
		.url = route,
		.method = method,
		.body = &bytes,
		.body_type = "application/json",
	};
	bool ok = remote_call(remote, subject, call, reply);
	free(text);
	return ok;
}

int remote_exit_status(const struct remote *remote, bool ok)
{
	return ok ? EXIT_DONE : remote->is_query_mistaken ? EXIT_MISUSED : EXIT_FAILED;
}

void remote_reply_deinit(struct remote_reply *reply)
{
	json_decref(reply->json);
	buffer_deinit(&reply->http.body);
	reply->json = NULL;
}

bool remote_list(struct remote *remote, const char *route, const char *filter,
		 item_printer *print_item, size_t *count)
{
	*count = 0;
	for (const char *cursor = ""; cursor;) {
		struct http_call call = {
			.url = arena_printf(&remote->arena, "%s?cursor=%s%s", route, cursor,
					    filter),
		};
		struct remote_reply page;
		if (!remote_call(remote, NULL, call, &page))
			return false;
		size_t i;
		const json_t *item;
		json_array_foreach(json_object_get(page.json, "items"), i, item)
			print_item(remote, item);
		const char *next = i > 0 ? member_text(page.json, "next") : NULL;
		cursor = next ? remote_escape(remote, next) : NULL;
		*count += i;
		remote_reply_deinit(&page);
	}
	return true;
}
