#include "store/webhooks/webhooks.h"

#include "api/base_url.h"
#include "api/native/list.h"
#include "api/native/native.h"
#include "api/native/searching.h"
#include "api/native/typed.h"
#include "store/clock.h"
#include "store/jobs/deliver.h"

#define MAX_BODY_SIZE (64 * KIB)
#define MAX_SPIKE_NUMBER 1000000000

static const struct {
	const char *name;
	enum event event;
} events[] = { { "new", EVENT_NEW }, { "regression", EVENT_REGRESSION }, { "spike", EVENT_SPIKE } };

static void write_webhook(struct json_writer *w, const struct webhook *webhook, struct arena *arena)
{
	jw_uint(w, "id", (uint64_t)webhook->number);
	jw_string(w, "url", webhook_shown_url(webhook, arena));
	jw_string(w, "q", webhook->query);
	jw_string(w, "format", webhook->secret ? "json" : "slack");
	jw_array(w, "events");
	for (size_t i = 0; i < COUNT_OF(events); i++)
		if (webhook->events & events[i].event)
			jw_string(w, NULL, events[i].name);
	jw_end_array(w);
	jw_uint(w, "spike_window", (uint64_t)webhook->spike.window);
	jw_uint(w, "spike_minimum", (uint64_t)webhook->spike.minimum);
	jw_uint(w, "spike_factor", (uint64_t)webhook->spike.factor);
	jw_time(w, "created", webhook->created / SECOND);
	jw_uint(w, "waiting", (uint64_t)webhook->waiting);
	jw_uint(w, "lost", (uint64_t)webhook->lost);
	if (!webhook->tried) {
		jw_null(w, "last_attempt");
		return;
	}
	jw_object(w, "last_attempt");
	jw_time(w, "time", webhook->tried / SECOND);
	jw_bool(w, "delivered", webhook->failures == 0);
	jw_string(w, "result", webhook->result);
	jw_end_object(w);
}

static unsigned event_named(const char *name)
{
	for (size_t i = 0; i < COUNT_OF(events); i++)
		if (strcmp(name ?: "", events[i].name) == 0)
			return events[i].event;
	return 0;
}

static bool read_events(struct call *call, const json_t *list, struct webhook *webhook)
{
	const json_t *item;
	size_t i;
	bool is_sound = !list || json_array_size(list) > 0;
	webhook->events = list ? 0 : EVENT_NEW | EVENT_REGRESSION | EVENT_SPIKE;
	json_array_foreach(list, i, item) {
		unsigned event = event_named(json_string_value(item));
		is_sound &= event != 0;
		webhook->events |= event;
	}
	return is_sound || respond_problem(call->response, 400,
					   "events must list some of new, regression and spike");
}

static bool read_destination(struct call *call, const json_t *body, struct webhook *webhook)
{
	const char *format;
	if (!typed_url(call, body, "url", &webhook->url) ||
	    !typed_line(call, body, "format", 64, &format))
		return false;
	if (!webhook->url || !*webhook->url)
		return respond_problem(call->response, 400, "a webhook needs a url to post to");
	format = format ?: url_is_slack(webhook->url) ? "slack" : "json";
	if (strcmp(format, "json") == 0)
		webhook->secret = signing_secret_random(call->arena);
	return webhook->secret || strcmp(format, "slack") == 0 ||
	       respond_problem(call->response, 400, "format must be json or slack");
}

static bool read_webhook(struct call *call, struct webhook *webhook, struct query *query)
{
	static const char *const members[] = {
		"url",		"q",  "events", "format", "spike_window", "spike_minimum",
		"spike_factor", NULL,
	};
	*webhook = (struct webhook){
		.base_url = base_url(call),
		.spike = { .window = HOUR_SECONDS, .minimum = 20, .factor = 3 },
	};
	struct spike_rule *spike = &webhook->spike;
	const json_t *body = typed_body(call, members);
	if (!body || !read_destination(call, body, webhook) ||
	    !read_events(call, json_object_get(body, "events"), webhook) ||
	    !typed_number(call, body, "spike_window", 1, 7 * DAY_SECONDS, &spike->window) ||
	    !typed_number(call, body, "spike_minimum", 1, MAX_SPIKE_NUMBER, &spike->minimum) ||
	    !typed_number(call, body, "spike_factor", 2, MAX_SPIKE_NUMBER, &spike->factor) ||
	    !typed_text(call, body, "q", MAX_QUERY_SIZE, &webhook->query))
		return false;
	webhook->query = webhook->query ?: "";
	return search_read_query(call, webhook->query, query);
}

void prepare_webhook(struct call *call)
{
	prepare_json(call, MAX_BODY_SIZE, "this route's body");
}

void post_webhook(struct call *call)
{
	struct webhook webhook;
	struct query query;
	struct error err;
	if (!read_webhook(call, &webhook, &query))
		return;
	if (call->arena->failed ? !error_no_memory(&err)
				: !webhook_create(call->store, call->access.token.name, &webhook,
						  &query, &err)) {
		search_refuse(call, &query, &err);
		return;
	}
	struct json_writer w = respond_json(call->response, 201);
	response_header(call->response, "Cache-Control", "no-store");
	jw_object(&w, NULL);
	write_webhook(&w, &webhook, call->arena);
	jw_string(&w, "secret", webhook.secret);
	search_end(&w, &query);
}

void list_webhooks(struct call *call)
{
	struct page page;
	struct webhook *webhooks;
	struct error err;
	if (!list_read_page(call, &page))
		return;
	if (!webhooks_list(call->store, &page, call->arena, &webhooks, &err)) {
		respond_error(call->response, &err);
		return;
	}
	struct json_writer w = list_begin(call, 200);
	for (const struct webhook *webhook = webhooks; webhook < webhooks + page.count; webhook++) {
		jw_object(&w, NULL);
		write_webhook(&w, webhook, call->arena);
		jw_end_object(&w);
	}
	list_end(&w, &page);
}

// Or 0, which none has.
static int64_t webhook_id(const struct call *call)
{
	const char *text = call->captures[0];
	return text[strspn(text, "0123456789")] ? 0 : strtoll(text, NULL, 10);
}

void delete_webhook(struct call *call)
{
	struct webhook webhook;
	struct error err;
	if (webhook_remove(call->store, call->access.token.name, webhook_id(call), call->arena,
			   &webhook, &err)) {
		struct json_writer w = respond_json(call->response, 200);
		jw_object(&w, NULL);
		write_webhook(&w, &webhook, call->arena);
		jw_end_object(&w);
	} else {
		respond_error(call->response, &err);
	}
}

static void answer_trial(struct call *call)
{
	const struct trial *trial = call->state;
	struct json_writer w = respond_json(call->response, 200);
	jw_object(&w, NULL);
	jw_uint(&w, "id", (uint64_t)trial->webhook);
	jw_bool(&w, "delivered", trial->posting.is_delivered);
	jw_string(&w, "result", trial->posting.result);
	jw_end_object(&w);
}

void test_webhook(struct call *call)
{
	struct trial *trial = call_make_state(call, sizeof *trial, NULL);
	if (!trial)
		return;
	*trial = (struct trial){ .webhook = webhook_id(call), .arena = call->arena };
	trial_start(call->store, trial, call_await(call, answer_trial));
}
