#include "api/target.h"

#include "base/text.h"

#include <ctype.h>
#include <stdlib.h>

const char *clean_prefix(struct arena *arena, struct bytes text, size_t limit)
{
	struct buffer clean = { 0 };
	while (text.size > 0) {
		size_t run = strnlen((const char *)text.data, text.size);
		text_append_repaired(&clean, bytes_clip(text, 0, run));
		if (run < text.size)
			buffer_text(&clean, UTF8_REPLACEMENT);
		text = bytes_from(text, run + 1);
	}
	const char *copy = arena_string(arena, utf8_prefix(buffer_bytes(&clean), limit));
	arena->failed |= clean.failed;
	buffer_deinit(&clean);
	return copy;
}

const char *clean_text(struct arena *arena, struct bytes text)
{
	return clean_prefix(arena, text, SIZE_MAX);
}

size_t percent_decode(char *text, size_t size, const char *only)
{
	size_t kept = 0;
	for (size_t i = 0; i < size; i++) {
		char byte = text[i];
		if (byte == '%' && size - i > 2 && isxdigit((uint8_t)text[i + 1]) &&
		    isxdigit((uint8_t)text[i + 2])) {
			char meant =
				(char)strtoul((char[]){ text[i + 1], text[i + 2], 0 }, NULL, 16);
			if (!only || (meant && strchr(only, meant))) {
				byte = meant;
				i += 2;
			}
		}
		text[kept++] = byte;
	}
	return kept;
}

const char *percent_encode(struct arena *arena, struct bytes text, const char *kept)
{
	struct buffer out = { 0 };
	for (size_t i = 0; i < text.size; i++) {
		uint8_t byte = text.data[i];
		if (isalnum(byte) || (byte && (strchr("-._~", byte) || strchr(kept, byte))))
			buffer_byte(&out, byte);
		else
			buffer_printf(&out, "%%%02X", byte);
	}
	const char *copy = arena_string(arena, buffer_bytes(&out));
	arena->failed |= out.failed;
	buffer_deinit(&out);
	return copy;
}

static const char *decode(struct arena *arena, char *text)
{
	return clean_text(
		arena, (struct bytes){ (uint8_t *)text, percent_decode(text, strlen(text), NULL) });
}

static bool parse_query(char *query, struct arena *arena, struct target *target)
{
	size_t room = 1;
	for (char *at = query; *at; at++) {
		room += *at == '&';
		if (*at == '+')
			*at = ' ';
	}
	target->parameters = arena_array(arena, room, sizeof *target->parameters);
	for (char *value; target->parameters && (value = strsep(&query, "&"));) {
		char *name = strsep(&value, "=");
		if (*name)
			target->parameters[target->parameter_count++] = (struct field){
				decode(arena, name),
				value ? decode(arena, value) : "",
			};
	}
	return target->parameters;
}

bool target_parse(const char *text, struct arena *arena, struct target *target, struct error *err)
{
	*target = (struct target){ 0 };
	const char *authority = *text == '/' ? NULL : strstr(text, "://"); // as sent to a proxy
	if (authority)
		text = authority + 3 + strcspn(authority + 3, "/?");
	if (*text != '/')
		return error_set(err, ERR_INVALID, "the request's path must start with a slash");
	char *query = arena_copy(arena, text, strlen(text) + 1);
	if (!query)
		return error_no_memory(err);
	char *path = strsep(&query, "?");
	target->path = clean_text(arena, bytes_of_string(path));
	path++;
	for (char *segment; (segment = strsep(&path, "/"));) {
		if (target->segment_count == COUNT_OF(target->segments))
			return error_set(err, ERR_NOT_FOUND, "no route has so long a path");
		target->segments[target->segment_count++] = decode(arena, segment);
	}
	return ((!query || parse_query(query, arena, target)) && !arena->failed) ||
	       error_no_memory(err);
}

static bool segment_matches(struct bytes segment, struct bytes pattern)
{
	if (!bytes_start_with(pattern, "*"))
		return bytes_equal(segment, pattern);
	struct bytes ending = bytes_from(pattern, 1);
	return segment.size > ending.size &&
	       bytes_equal(bytes_from(segment, segment.size - ending.size), ending);
}

bool target_matches(const struct target *target, const char *pattern,
		    const char *captures[MAX_CAPTURES])
{
	size_t captured = 0;
	for (size_t i = 0; i < target->segment_count; i++) {
		if (*pattern++ != '/')
			return false;
		struct bytes wanted = { (const uint8_t *)pattern, strcspn(pattern, "/") };
		if (!segment_matches(bytes_of_string(target->segments[i]), wanted))
			return false;
		if (*pattern == '*' && captured < MAX_CAPTURES)
			captures[captured++] = target->segments[i];
		pattern += wanted.size;
	}
	while (captured < MAX_CAPTURES)
		captures[captured++] = NULL;
	return strcmp(pattern, "") == 0 || strcmp(pattern, "/") == 0;
}

const char *target_parameter(const struct target *target, const char *name)
{
	for (size_t i = 0; i < target->parameter_count; i++)
		if (strcmp(target->parameters[i].name, name) == 0)
			return target->parameters[i].value;
	return NULL;
}
