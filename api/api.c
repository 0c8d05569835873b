#include "api/route.h"

#include "base/shortage.h"
#include "store/clock.h"
#include "unwind/include/engine.h"

#include <strings.h>

// A step ends at either, so that others get the thread.
#define STEP_SIZE (256 * KIB)
#define STEP_TIME 5

const char api_version[] = UNSPOOL_VERSION;

const char *request_header(const struct request *request, const char *name)
{
	for (size_t i = 0; i < request->header_count; i++)
		if (strcasecmp(request->headers[i].name, name) == 0)
			return request->headers[i].value;
	return NULL;
}

static void refuse_for_memory(struct response *response)
{
	struct error err;
	error_no_memory(&err);
	response_deinit(response);
	respond_error(response, &err);
}

void *call_make_state(struct call *call, size_t size, void (*release)(void *state))
{
	call->state = arena_array(call->arena, 1, size);
	if (call->state)
		call->release = release;
	else
		refuse_for_memory(call->response);
	return call->state;
}

bool call_is_in_time(struct call *call)
{
	return !call->request->is_overdue ||
	       respond_problem(call->response, 503,
			       "send this request again later: more are arriving than the server's "
			       "--workers can serve or its --request-memory can hold");
}

static void measure(struct request *request)
{
	const struct call *call = request->call;
	request->memory = request->arena.held;
	if (!call)
		return;
	request->memory += request->spools.memory + body_overhead(&call->body) + call->other_memory;
	request->body_size = call->body.size;
	request->has_more = call->body.has_more;
}

struct completion *call_await(struct call *call, void (*resume)(struct call *call))
{
	measure(call->request);
	call->request->memory += call->request->spools.memory; // the store makes a packed copy
	call->resume = resume;
	call->request->completion.err.code = ERR_NONE;
	return &call->request->completion;
}

void api_pause(struct request *request)
{
	request->bearer = (struct token){ 0 };
	if (request->phase == PHASE_READING)
		request->call->access.is_fresh = false;
}

void api_abandon(struct request *request)
{
	struct call *call = request->call;
	request->call = NULL;
	request->phase = PHASE_ANSWERED;
	if (call)
		body_deinit(&call->body);
	if (call && call->release)
		call->release(call->state);
	request->spools = (struct spool_tally){ 0 };
}

// While the store has the call, nothing that it borrows may be looked at, not even the arena.
static void end_step(struct request *request)
{
	struct response *response = &request->response;
	if (request->call && request->call->resume) {
		request->phase = PHASE_WAITING;
		return;
	}
	if (shortage_in_thread() || request->arena.failed || response->headers.failed ||
	    response->body.memory.failed)
		refuse_for_memory(response);
	if (response->status)
		api_abandon(request);
	else
		request->phase = PHASE_READING;
	measure(request);
}

static bool method_suits(const char *method, const struct route *route)
{
	return strcmp(strcmp(method, "HEAD") == 0 ? "GET" : method, route->method) == 0;
}

static bool find_route(struct call *call)
{
	const char *method = call->request->method, *allowed = NULL;
	bool is_spelt_out = false; // a path that the table has in full is no id
	// A reporter that is given /submit/ would lose every crash, and nobody would see the 404.
	struct target *target = &call->target;
	if (strcmp(method, "POST") == 0 && target->segment_count > 1 &&
	    !*target->segments[target->segment_count - 1])
		target->segment_count--;
	for (const struct route *route = routes; route->pattern; route++) {
		if (!target_matches(target, route->pattern, call->captures) ||
		    (is_spelt_out && call->captures[0]))
			continue;
		is_spelt_out = !call->captures[0];
		if (method_suits(method, route)) {
			call->route = call->request->route = route;
			return true;
		}
		allowed = arena_printf(call->arena, "%s%s%s%s", allowed ?: "", allowed ? ", " : "",
				       route->method, method_suits("HEAD", route) ? ", HEAD" : "");
	}
	if (!allowed)
		return respond_problem(call->response, 404,
				       "there is no route %.200s; crash reporters post to /submit, "
				       "and the API is under /api/v1",
				       call->target.path);
	response_header(call->response, "Allow", "%s", allowed);
	return respond_problem(
		call->response, 405, "this route takes %s, not %s%s", allowed, method,
		strcmp(method, "POST") == 0 ? "; crash reporters post to /submit" : "");
}

static void open_call(struct call *call)
{
	struct request *request = call->request;
	struct error err;
	if (!target_parse(request->target, call->arena, &call->target, &err)) {
		respond_error(call->response, &err);
		return;
	}
	if (!find_route(call) || !authorize(call))
		return;
	if (call->route->prepare)
		call->route->prepare(call);
	if (!call->response->status &&
	    !body_begin(&call->body, request_header(request, "Content-Encoding"),
			request->declared_size, &err))
		respond_error(call->response, &err);
}

void api_begin(struct request *request)
{
	// sentry-cli shows a refusal's cause only if that is the sole member of plain JSON.
	const char *client = request_header(request, "User-Agent") ?: "";
	request->response.wants_bare_detail =
		bytes_start_with(bytes_of_string(client), "sentry-cli/");
	request->call = arena_array(&request->arena, 1, sizeof *request->call);
	if (request->call) {
		*request->call = (struct call){
			.request = request,
			.response = &request->response,
			.store = request->api->store,
			.arena = &request->arena,
		};
		open_call(request->call);
	}
	end_step(request);
}

void api_feed(struct request *request, struct bytes *input)
{
	struct body *body = &request->call->body;
	uint64_t last_size = body->size + STEP_SIZE;
	int64_t deadline = clock_steady() + STEP_TIME;
	struct error err;
	bool ok;
	request->spools.is_arriving = true;
	do
		ok = body_feed(body, input, &err);
	while (ok && (input->size > 0 || body->has_more) && body->size < last_size &&
	       clock_steady() < deadline);
	request->spools.is_arriving = false;
	if (!ok)
		respond_error(&request->response, &err);
	end_step(request);
}

void api_end(struct request *request)
{
	struct call *call = request->call;
	struct error err;
	if (!body_end(&call->body, &err))
		respond_error(call->response, &err);
	else if (authorize_again(call))
		call->route->handle(call);
	end_step(request);
}

void api_resume(struct request *request)
{
	struct call *call = request->call;
	void (*resume)(struct call *) = call->resume;
	call->resume = NULL;
	if (request->completion.err.code)
		respond_error(call->response, &request->completion.err);
	else
		resume(call);
	end_step(request);
}
