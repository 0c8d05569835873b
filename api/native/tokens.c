#include "api/base_url.h"
#include "api/json_body.h"
#include "api/native/list.h"
#include "api/native/native.h"
#include "base/log.h"
#include "base/text.h"
#include "store/clock.h"

#include <ctype.h>

#define MAX_NAME_SIZE 64
#define MAX_PRODUCT_LENGTH 64 // so that a report never has to cut it
// A key that ships inside an application is no secret, and need not be hard to guess.
#define MIN_SHIPPED_SIZE 8

static void write_token(struct json_writer *w, const struct token *token)
{
	jw_string(w, "name", token->name);
	jw_string(w, "role", token->role);
	jw_string(w, "product", token->product);
	jw_bool(w, "download", token->may_download || role_permissions(token->role) & MAY_DOWNLOAD);
	jw_time(w, "created", token->created / SECOND);
}

// It goes into URLs, logs and tables.
static bool is_name(const char *text)
{
	size_t size = 0;
	while (isalnum((uint8_t)text[size]) ||
	       (size > 0 && text[size] && strchr("-._@", text[size])))
		size++;
	return size > 0 && size <= MAX_NAME_SIZE && text[size] == '\0';
}

// Returns what is wrong, or NULL.
static const char *find_fault(const struct token *token, const char *value)
{
	permissions granted = role_permissions(token->role);
	size_t min_size = granted == MAY_SUBMIT ? MIN_SHIPPED_SIZE : MIN_SECRET_SIZE;
	if (!is_name(token->name))
		return "a name is up to 64 letters, digits and - . _ @, and starts with one of the "
		       "first two";
	if (!granted)
		return "the role must be submit, symbols, read, triage or admin";
	if (token->product && granted != MAY_SUBMIT)
		return "only a submit token can be pinned to a product";
	if (token->product &&
	    (!*token->product || utf8_length(token->product) > MAX_PRODUCT_LENGTH))
		return "a product has from 1 to 64 characters";
	if (token->may_download && !(granted & MAY_READ))
		return "only a token that can read crashes can be allowed to download them";
	if (value &&
	    (!secret_is_sound(bytes_of_string(value), min_size) || strlen(value) > MAX_SECRET_SIZE))
		return "a value is from 16 to 256 letters and digits, or for a submit token from 8";
	return NULL;
}

static bool read_request(struct call *call, struct token *token, const char **value)
{
	json_t *root = json_body_parse(call->state, call, JSON_REJECT_DUPLICATES);
	json_error_t error;
	int download = false;
	if (!root)
		return false;
	// A misspelt member must not make a token that can do more than was meant.
	if (json_unpack_ex(root, &error, JSON_STRICT, "{s:s, s:s, s?s, s?b, s?s}", "name",
			   &token->name, "role", &token->role, "product", &token->product,
			   "download", &download, "value", value) != 0)
		return respond_problem(
			call->response, 400,
			"%s; send the strings name and role, and perhaps the strings "
			"product and value and the boolean download",
			error.text);
	token->may_download = download;
	const char *fault = find_fault(token, *value);
	return !fault || respond_problem(call->response, 400, "%s", fault);
}

static const char *with_user(struct arena *arena, const char *url, const char *user)
{
	const char *host = strstr(url, "://") + 3;
	return arena_printf(arena, "%.*s%s@%s", (int)(host - url), url, user, host);
}

// What there is to paste into the clients that the role is for.
static void write_urls(struct json_writer *w, struct call *call, permissions granted,
		       const char *secret)
{
	struct arena *arena = call->arena;
	const char *url = base_url(call);
	if (arena->failed)
		return;
	jw_string(w, "url", url);
	if (granted == MAY_SUBMIT) {
		jw_string(w, "submit_url", arena_printf(arena, "%s/submit?key=%s", url, secret));
		jw_string(w, "dsn", arena_printf(arena, "%s/1", with_user(arena, url, secret)));
	}
	if (granted & MAY_ADMINISTER) // which has no place in any URL
		return;
	if (granted & MAY_UPLOAD_SYMBOLS)
		jw_string(w, "sym_upload_url",
			  arena_printf(arena, "%s/symupload?key=%s", url, secret));
	if (granted & MAY_FETCH_SYMBOLS)
		jw_string(w, "symbol_server_url",
			  with_user(arena, url, arena_printf(arena, "unspool:%s", secret)));
}

static const char *caller(const struct call *call)
{
	return call->access.token.name ?: "--no-auth";
}

void post_token(struct call *call)
{
	struct token token = { 0 };
	struct secret random = secret_random();
	const char *value = NULL;
	struct error err;
	if (!read_request(call, &token, &value))
		return;
	value = value ?: random.text;
	if (!token_create(call->store, call->access.token.name, &token, value, &err)) {
		respond_error(call->response, &err);
		return;
	}
	log_info("%s made the %s token %s", caller(call), token.role, token.name);
	struct json_writer w = respond_json(call->response, 201);
	response_header(call->response, "Cache-Control", "no-store");
	jw_object(&w, NULL);
	write_token(&w, &token);
	jw_string(&w, "token", value);
	write_urls(&w, call, role_permissions(token.role), value);
	jw_end_object(&w);
}

void list_tokens(struct call *call)
{
	struct page page;
	struct token *tokens;
	struct error err;
	if (!list_read_page(call, &page))
		return;
	if (!tokens_list(call->store, &page, call->arena, &tokens, &err)) {
		respond_error(call->response, &err);
		return;
	}
	struct json_writer w = list_begin(call, 200);
	for (size_t i = 0; i < page.count; i++) {
		jw_object(&w, NULL);
		write_token(&w, &tokens[i]);
		jw_end_object(&w);
	}
	list_end(&w, &page);
}

void delete_token(struct call *call)
{
	struct token token;
	struct error err;
	if (!token_revoke(call->store, call->access.token.name, call->captures[0], call->arena,
			  &token, &err)) {
		respond_error(call->response, &err);
		return;
	}
	log_info("%s revoked the token %s", caller(call), token.name);
	struct json_writer w = respond_json(call->response, 200);
	jw_object(&w, NULL);
	write_token(&w, &token);
	jw_end_object(&w);
}
