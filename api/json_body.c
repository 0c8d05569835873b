#include "api/json_body.h"

#include "base/text.h"
#include "unwind/snapshot/json_text.h"

#define SMALL_BODY_SIZE (16 * KIB)
#define MAX_VALUES 400000 // more than the longest true list of files to assemble has

static bool gather(void *context, struct bytes piece, struct error *err)
{
	struct json_body *body = context;
	size_t capacity = body->text.capacity;
	buffer_append(&body->text, piece.data, piece.size);
	body->call->other_memory += body->text.capacity - capacity;
	return !body->text.failed || error_no_memory(err);
}

void json_body_open(struct json_body *body, struct call *call, uint64_t limit, const char *what)
{
	*body = (struct json_body){ .call = call };
	call->body = (struct body){
		.sink = gather,
		.context = body,
		.limit = { .size = limit, .what = what },
	};
}

json_t *json_body_parse(struct json_body *body, struct call *call, size_t flags)
{
	struct bytes text = text_unmarked(buffer_bytes(&body->text));
	size_t values = json_text_count_values(text);
	if (values > MAX_VALUES) {
		respond_problem(call->response, 413, "the body may hold %d JSON values at most",
				MAX_VALUES);
		return NULL;
	}
	json_error_t fault;
	body->root = json_loadb(text.size ? (const char *)text.data : "", text.size, flags, &fault);
	call->other_memory += JSON_VALUE_SIZE * values + text.size;
	if (json_is_object(body->root))
		return body->root;
	if (body->root)
		respond_problem(call->response, 400, "the body must be a JSON object");
	else
		respond_problem(call->response, 400,
				"the body is not JSON in UTF-8: %s, at line %d and column %d",
				fault.text, fault.line, fault.column);
	return NULL;
}

void json_body_deinit(struct json_body *body)
{
	buffer_deinit(&body->text);
	json_decref(body->root);
	body->root = NULL;
}

static void release_body(void *body)
{
	json_body_deinit(body);
}

void prepare_json(struct call *call, uint64_t limit, const char *what)
{
	struct json_body *body = call_make_state(call, sizeof *body, release_body);
	if (body)
		json_body_open(body, call, limit, what);
}

void prepare_small_json(struct call *call)
{
	prepare_json(call, SMALL_BODY_SIZE, "this route's body");
}
