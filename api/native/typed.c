#include "api/native/typed.h"

#include "base/text.h"
#include "base/trim.h"

#include <ctype.h>
#include <inttypes.h>
#include <strings.h>

#define MAX_URL_LENGTH 2048

static bool is_among(const char *key, const char *const *members)
{
	while (*members && strcmp(*members, key) != 0)
		members++;
	return *members != NULL;
}

bool typed_members(struct call *call, json_t *object, const char *const *members)
{
	const char *key;
	json_t *value;
	json_object_foreach(object, key, value) {
		if (is_among(key, members))
			continue;
		const char *known = *members;
		while (*++members)
			known = arena_printf(call->arena, "%s, %s", known, *members);
		return respond_problem(call->response, 400, "there is no member '%s' here, only %s",
				       clean_prefix(call->arena, bytes_of_string(key), 64), known);
	}
	return true;
}

json_t *typed_body(struct call *call, const char *const *members)
{
	struct json_body *body = call->state;
	if (body->text.size == 0)
		buffer_text(&body->text, "{}");
	json_t *root = json_body_parse(body, call, JSON_REJECT_DUPLICATES);
	return typed_members(call, root, members) ? root : NULL;
}

static struct bytes trim(struct bytes text)
{
	text = text_unmarked(text);
	return bytes_trim(text);
}

bool typed_text(struct call *call, const json_t *body, const char *key, size_t max_length,
		const char **text)
{
	const json_t *value = json_object_get(body, key);
	*text = NULL;
	if (!value)
		return true;
	if (!json_is_string(value) && !json_is_null(value))
		return respond_problem(call->response, 400, "%s must be a string", key);
	const char *whole = json_string_value(value) ?: "";
	if (utf8_length(whole) > max_length)
		return respond_problem(call->response, 400, "%s may have at most %zu characters",
				       key, max_length);
	struct bytes trimmed = trim(bytes_of_string(whole));
	char *copy = arena_array(call->arena, trimmed.size + 1, 1);
	if (!copy)
		return respond_problem(call->response, 503, "out of memory; try again later");
	*text = copy;
	for (size_t i = 0; i < trimmed.size; i++)
		if (!bytes_start_with(bytes_from(trimmed, i), "\r\n"))
			*copy++ = (char)trimmed.data[i];
	return true;
}

bool typed_line(struct call *call, const json_t *body, const char *key, size_t max_length,
		const char **text)
{
	if (!typed_text(call, body, key, max_length, text))
		return false;
	for (const char *c = *text ?: ""; *c; c++)
		if (iscntrl((uint8_t)*c))
			return respond_problem(call->response, 400,
					       "%s must be one line, with no control character",
					       key);
	return true;
}

bool typed_url(struct call *call, const json_t *body, const char *key, const char **url)
{
	if (!typed_line(call, body, key, MAX_URL_LENGTH, url))
		return false;
	if (!*url || !**url)
		return true;
	size_t scheme = strncasecmp(*url, "http://", 7) == 0	? 7
			: strncasecmp(*url, "https://", 8) == 0 ? 8
								: 0;
	return (scheme > 0 && strcspn(*url + scheme, "/?#") > 0 && !strchr(*url, ' ')) ||
	       respond_problem(
		       call->response, 400,
		       "%s must begin with http:// or https:// and a host, and hold no space", key);
}

int64_t whole_number(const json_t *value)
{
	double real = json_real_value(value);
	bool is_whole = real > -0x1p63 && real < 0x1p63 && real == (double)(int64_t)real;
	return json_integer_value(value) ?: is_whole ? (int64_t)real : 0;
}

bool typed_number(struct call *call, const json_t *body, const char *key, int64_t least,
		  int64_t most, int64_t *number)
{
	const json_t *value = json_object_get(body, key);
	if (!value)
		return true;
	*number = whole_number(value);
	return (*number >= least && *number <= most) ||
	       respond_problem(call->response, 400,
			       "%s must be a whole number from %" PRId64 " to %" PRId64, key, least,
			       most);
}
