// The second protocol of Breakpad's sym_upload: ask, get a ticket, send the file, and complete.
#include "api/base_url.h"
#include "api/compat/compat.h"
#include "api/compat/sym_upload.h"
#include "api/json_body.h"
#include "api/symbol_intake.h"
#include "store/tickets.h"

#include <strings.h>

// The tool reads replies with patterns that want one space after each colon, and it undoes no
// escape. So they are spelled out, from text that needs none. Any status but 200 is a failure to
// it.
static struct buffer *respond_spelled(struct call *call)
{
	return respond_json(call->response, 200).out;
}

// A package is no success unless all of it was kept: the tool would not mention the rest.
void answer_sym_upload(struct call *call, const struct symbol_upload *upload)
{
	bool is_new = false;
	vector_each(result, &upload->results) {
		if (result->refusal) {
			respond_problem(call->response, 422, "only part of it was kept: %.200s: %s",
					result->path ?: upload->name, result->refusal);
			return;
		}
		is_new |= !result->was_held;
	}
	buffer_printf(respond_spelled(call), "{\"result\": \"%s\"}\n",
		      is_new ? "OK" : "DUPLICATE_DATA");
}

// The question names a module, not a file, and FOUND would end the run. But a module's binary,
// debug file, .dwp and .sym all have its id, and so does a better .sym than the one that is held.
// Only the bytes can tell, and then the last step says DUPLICATE_DATA.
void get_symbol_status(struct call *call)
{
	buffer_text(respond_spelled(call), "{\"status\": \"MISSING\"}\n");
}

void create_upload(struct call *call)
{
	struct secret secret;
	struct error err;
	if (!ticket_issue(call->store, call->access.token.name, &secret, &err)) {
		respond_error(call->response, &err);
		return;
	}
	response_header(call->response, "Cache-Control", "no-store");
	buffer_printf(respond_spelled(call),
		      "{\"uploadUrl\": \"%s/v1/uploads/%s\", \"uploadKey\": \"%s\"}\n",
		      base_url(call), secret.text, secret.text);
}

struct content_call {
	struct ticket ticket;
	struct spool spool;
};

static void release_content(void *context)
{
	struct content_call *state = context;
	spool_deinit(&state->spool);
}

void prepare_upload_content(struct call *call)
{
	struct content_call *state = call_make_state(call, sizeof *state, release_content);
	struct error err;
	if (!state)
		return;
	if (!ticket_use(call->store, call->captures[0], call->arena, &state->ticket, &err)) {
		respond_error(call->response, &err);
		return;
	}
	call->response->may_tell_trouble = true; // as to the token that it stands for
	symbol_body_open(call, &state->spool);
}

void put_upload_content(struct call *call)
{
	struct content_call *state = call->state;
	struct error err;
	if (spool_finish(&state->spool, &err) &&
	    ticket_fill(call->store, &state->ticket, &state->spool, &err))
		buffer_text(respond_spelled(call), "{}\n");
	else
		respond_error(call->response, &err);
}

struct completion_call {
	struct json_body body;
	struct redemption redemption;
};

static void release_completion(void *context)
{
	struct completion_call *state = context;
	json_body_deinit(&state->body);
	symbol_upload_deinit(&state->redemption.upload);
}

void prepare_completion(struct call *call)
{
	struct completion_call *state = call_make_state(call, sizeof *state, release_completion);
	if (state)
		json_body_open(&state->body, call, 16 * KIB, "this route's body");
}

// The body is not JSON: the tool quotes no key and escapes no value. Other clients send true JSON,
// in either of protobuf's spellings. Returns the quoted text after a key, or NULL.
static const char *find_value(struct arena *arena, const char *body, const char *key)
{
	for (const char *at = body; (at = strstr(at, key));) {
		at += strlen(key);
		at += *at == '"';
		at += strspn(at, " \t\r\n");
		if (*at != ':')
			continue;
		at += 1 + strspn(at + 1, " \t\r\n");
		if (*at == '"')
			return arena_printf(arena, "%.*s", (int)strcspn(at + 1, "\""), at + 1);
	}
	return NULL;
}

static const char *find_either(struct arena *arena, const char *body, const char *key,
			       const char *camel_key)
{
	return find_value(arena, body, key) ?: find_value(arena, body, camel_key);
}

// The id is left aside: with -t it is whatever was typed, and the file knows better.
static bool read_completion(struct bytes text, struct symbol_upload *upload, struct error *err)
{
	struct arena *arena = upload->arena;
	const char *body = clean_text(arena, text);
	const char *name = find_either(arena, body, "debug_file", "debugFile");
	const char *type = find_either(arena, body, "symbol_upload_type", "symbolUploadType");
	const char *product = find_either(arena, body, "product_name", "productName");
	if (name && *name && strcasecmp(type ?: "BREAKPAD", "BREAKPAD") == 0)
		name = arena_printf(arena, "%s.sym", name);
	return symbol_name("debug_file", name, &upload->name, err) &&
	       symbol_word("product_name", product, &upload->label.product, err);
}

static void answer_completion(struct call *call)
{
	const struct completion_call *state = call->state;
	answer_sym_upload(call, &state->redemption.upload);
}

void complete_upload(struct call *call)
{
	struct completion_call *state = call->state;
	struct redemption *redemption = &state->redemption;
	struct bytes secret = bytes_without_suffix(bytes_of_string(call->captures[0]), ":complete");
	*redemption = (struct redemption){
		.secret = arena_string(call->arena, secret),
		.token = call->access.token.name,
		.upload.arena = call->arena,
	};
	struct error err;
	if (read_completion(buffer_bytes(&state->body.text), &redemption->upload, &err))
		ticket_redeem(call->store, redemption, call_await(call, answer_completion));
	else
		respond_error(call->response, &err);
}
