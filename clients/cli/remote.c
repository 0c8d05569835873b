#include "clients/cli/remote.h"

#include "clients/cli/members.h"
#include "clients/cli/terminal.h"
#include "unwind/include/engine.h"

#include <ctype.h>
#include <signal.h>
#include <time.h>

#define JSON_LINE (JSON_COMPACT | JSON_ENSURE_ASCII | JSON_ENCODE_ANY)
#define MAX_TRIES 10
#define MAX_BROKEN_TRIES 3
#define FIRST_PAUSE_MS 250
#define MAX_PAUSE_SECONDS 120

#define TOKEN_ADVICE                                                                             \
	"pass --token or set UNSPOOL_TOKEN; the first token is in admin-token, in the server's " \
	"data folder"

void remote_init_lazily(struct remote *remote, const struct usage *usage)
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
}

void remote_init(struct remote *remote, const struct usage *usage)
{
	remote_init_lazily(remote, usage);
	struct error err;
	remote->clients[0] = http_client_create(&err);
	if (!remote->clients[0]) {
		complain("%s", err.message);
		exit(EXIT_FAILED);
	}
}

void remote_deinit(struct remote *remote)
{
	for (size_t i = 0; i < COUNT_OF(remote->clients); i++)
		http_client_destroy(remote->clients[i]);
	arena_deinit(&remote->arena);
}

const char *remote_escape(struct remote *remote, const char *text)
{
	return http_client_escape(remote->clients[0], &remote->arena, text);
}

const char *remote_parameter(struct remote *remote, const char *name, const char *value)
{
	return value ? arena_printf(&remote->arena, "&%s=%s", name, remote_escape(remote, value))
		     : "";
}

static int append_piece(const char *piece, size_t size, void *out)
{
	buffer_append(out, piece, size);
	return 0;
}

void append_json_line(struct buffer *out, const json_t *value)
{
	out->failed |= json_dump_callback(value, append_piece, out, JSON_LINE) != 0;
	buffer_byte(out, '\n');
}

void print_json_line(const json_t *value)
{
	end_progress();
	json_dumpf(value, stdout, JSON_LINE);
	end_line();
}

// These three return false, with the message for the user in `err`.

bool remote_explain_stranger(const struct remote *remote, const struct remote_reply *reply,
			     struct error *err)
{
	return error_set(err, ERR_MALFORMED,
			 "%s gave an answer (HTTP %ld) that is not Unspool's; check --server or "
			 "UNSPOOL_URL, and any proxy on the way",
			 remote->server, reply->http.status);
}

static bool explain_silence(const struct remote *remote, struct remote_reply *reply,
			    struct error *err)
{
	reply->is_last = err->code == ERR_NOT_FOUND || err->code == ERR_UNSUPPORTED;
	if (reply->is_last)
		error_set(err, err->code,
			  "cannot reach %s (%s); start unspoold, or name the server with --server "
			  "or UNSPOOL_URL",
			  remote->server, err->message);
	return false;
}

static bool explain_refusal(const struct remote *remote, struct remote_reply *reply,
			    struct error *err)
{
	long status = reply->http.status;
	const char *detail = member_text(reply->json, "detail");
	if (status == 415 && remote->wrong_kind_advice)
		detail = remote->wrong_kind_advice;
	reply->is_last = status == 401 || status == 403;
	if (status == 401)
		return error_set(err, ERR_INVALID, "%s %s: " TOKEN_ADVICE, remote->server,
				 remote->token ? "does not accept this token" : "needs a token");
	if (detail)
		return error_set(err, ERR_INVALID, "%s", detail);
	return remote_explain_stranger(remote, reply, err);
}

// A server may refuse an upload by hanging up in the middle of it.
static bool call_without_sigpipe(struct http_client *client, const struct http_call *call,
				 struct http_answer *answer, struct error *err)
{
	sigset_t broken_pipe, usual;
	sigemptyset(&broken_pipe);
	sigaddset(&broken_pipe, SIGPIPE);
	pthread_sigmask(SIG_BLOCK, &broken_pipe, &usual);
	bool ok = http_client_call(client, call, answer, err);
	sigtimedwait(&broken_pipe, NULL, &(struct timespec){ 0 });
	pthread_sigmask(SIG_SETMASK, &usual, NULL);
	return ok;
}

static bool exchange(struct remote *remote, struct http_client *client,
		     const struct http_call *call, struct remote_reply *reply, struct error *err)
{
	*reply = (struct remote_reply){ 0 };
	if (!call_without_sigpipe(client, call, &reply->http, err))
		return explain_silence(remote, reply, err);
	if (call->sink && reply->http.status == 200)
		return true;
	const struct buffer *body = &reply->http.body;
	reply->json = json_loadb((const char *)body->data, body->size, JSON_ALLOW_NUL, NULL);
	bool accepted = reply->http.status / 100 == 2 && json_is_object(reply->json);
	return accepted || (remote->may_be_absent && reply->http.status == 404) ||
	       explain_refusal(remote, reply, err);
}

// The last two are what a proxy says while the server restarts.
static bool is_busy(long status)
{
	return status == 429 || status == 503 || status == 502 || status == 504;
}

// As long as the server asked for, or else twice as long as the last time.
static void back_off(struct remote *remote, long asked_seconds, unsigned tries)
{
	uint64_t pause = asked_seconds > 0
				 ? 1000 * min_u64((uint64_t)asked_seconds, MAX_PAUSE_SECONDS)
				 : (uint64_t)FIRST_PAUSE_MS << (tries - 1);
	const uint64_t step = FIRST_PAUSE_MS;
	remote->waiting++;
	for (uint64_t slept = 0; slept < pause && !remote->given_up; slept += step)
		nanosleep(&(struct timespec){ .tv_nsec = (long)step * 1000000 }, NULL);
	remote->waiting--;
}

static bool exchange_patiently(struct remote *remote, struct http_client *client,
			       const struct http_call *call, struct remote_reply *reply,
			       struct error *err)
{
	for (unsigned tries = 1; !remote->given_up; tries++) {
		if (exchange(remote, client, call, reply, err))
			return true;
		bool is_put_off = is_busy(reply->http.status);
		// A sink may have taken a part already.
		bool is_broken = err->code == ERR_IO && !call->sink;
		reply->is_last |= is_put_off && tries == MAX_TRIES;
		if (reply->is_last || !(is_put_off || (is_broken && tries < MAX_BROKEN_TRIES)))
			return false;
		back_off(remote, reply->http.retry_after, tries);
		remote_reply_deinit(reply);
	}
	err->code = ERR_NONE;
	return false;
}

bool remote_try(struct remote *remote, unsigned worker, struct http_call call, bool may_repeat,
		struct remote_reply *reply, struct error *err)
{
	*reply = (struct remote_reply){ 0 };
	err->code = ERR_NONE;
	struct http_client **client = &remote->clients[worker];
	if (remote->given_up || !(*client = *client ?: http_client_create(err)))
		return false;
	struct buffer url = { 0 };
	buffer_printf(&url, "%s%s", remote->server, call.url);
	call.url = buffer_string(&url);
	call.token = remote->token;
	call.max_reply_size = call.sink ? SIZE_MAX : 2 * UNSPOOL_MAX_REPORT_SIZE;
	call.is_direct = true;
	bool ok = (may_repeat ? exchange_patiently : exchange)(remote, *client, &call, reply, err);
	buffer_deinit(&url);
	if (reply->is_last)
		remote->given_up = true;
	return ok;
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

void remote_complain(struct remote *remote, const char *subject, const struct remote_reply *reply,
		     const struct error *err)
{
	if (err->code == ERR_NONE || (reply->is_last && remote->has_said_why))
		return;
	remote->has_said_why |= reply->is_last;
	if (subject && !reply->is_last)
		complain("%s: %s", subject, err->message);
	else
		complain("%s", err->message);
	show_mistake(remote, reply->json);
}

bool remote_call(struct remote *remote, const char *subject, struct http_call call,
		 struct remote_reply *reply)
{
	struct error err;
	if (remote_try(remote, 0, call, false, reply, &err)) {
		show_warning(remote, member_text(reply->json, "warning"));
		return true;
	}
	remote_complain(remote, subject, reply, &err);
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

bool remote_pages(struct remote *remote, const char *route, const char *filter, uint64_t limit,
		  page_taker *take, void *context)
{
	bool ok = true;
	for (const char *cursor = ""; ok && cursor && limit > 0;) {
		struct http_call call = {
			.url = arena_printf(&remote->arena, "%s?limit=%ju&cursor=%s%s", route,
					    (uintmax_t)min_u64(limit, MAX_PAGE_SIZE), cursor,
					    filter),
		};
		struct remote_reply page;
		if (!remote_call(remote, NULL, call, &page))
			return false;
		ok = take(context, page.json);
		size_t count = json_array_size(json_object_get(page.json, "items"));
		const char *next = count > 0 ? member_text(page.json, "next") : NULL;
		cursor = next ? remote_escape(remote, next) : NULL;
		limit -= min_u64(count, limit);
		remote_reply_deinit(&page);
	}
	return ok;
}

struct printing {
	const struct remote *remote;
	item_printer *print_item;
	size_t count;
};

static bool print_items(void *context, json_t *page)
{
	struct printing *printing = context;
	size_t i;
	const json_t *item;
	json_array_foreach(json_object_get(page, "items"), i, item)
		printing->print_item(printing->remote, item);
	printing->count += i;
	return true;
}

bool remote_list(struct remote *remote, const char *route, const char *filter,
		 item_printer *print_item, size_t *count)
{
	struct printing printing = { remote, print_item, 0 };
	bool ok = remote_pages(remote, route, filter, UINT64_MAX, print_items, &printing);
	*count = printing.count;
	return ok;
}
