// Streams compact JSON into a buffer that the caller owns. The `jw_` prefix keeps clear of
// jansson, which does the reading.
//
// Every value takes the key of its member: the program's own literal, written as it is. NULL
// stands for an array's element, the top-level value, or a member that jw_key began.
#pragma once

#include "base/buffer.h"

struct json_writer {
	struct buffer *out;
	bool needs_comma;
};

// Begins a value, and returns room for `size` bytes of it, or NULL.
static inline uint8_t *jw_begin_value(struct json_writer *w, const char *key, size_t size)
{
	size_t key_size = key ? strlen(key) : 0;
	uint8_t *at = buffer_reserve(w->out, key_size + 4 + size);
	if (!at)
		return NULL;
	if (w->needs_comma)
		*at++ = ',';
	if (key) {
		*at++ = '"';
		at = mempcpy(at, key, key_size);
		*at++ = '"';
		*at++ = ':';
	}
	w->needs_comma = true;
	w->out->size = (size_t)(at - w->out->data);
	return at;
}

// A value that is JSON already.
static inline void jw_raw(struct json_writer *w, const char *key, struct bytes json)
{
	jw_begin_value(w, key, 0);
	buffer_append(w->out, json.data, json.size);
}

static inline void jw_object(struct json_writer *w, const char *key)
{
	jw_raw(w, key, bytes_of_string("{"));
	w->needs_comma = false;
}

static inline void jw_end_object(struct json_writer *w)
{
	buffer_byte(w->out, '}');
	w->needs_comma = true;
}

static inline void jw_array(struct json_writer *w, const char *key)
{
	jw_raw(w, key, bytes_of_string("["));
	w->needs_comma = false;
}

static inline void jw_end_array(struct json_writer *w)
{
	buffer_byte(w->out, ']');
	w->needs_comma = true;
}

static inline void jw_null(struct json_writer *w, const char *key)
{
	jw_raw(w, key, bytes_of_string("null"));
}

static inline void jw_bool(struct json_writer *w, const char *key, bool value)
{
	jw_raw(w, key, bytes_of_string(value ? "true" : "false"));
}

// A key that came from outside, escaped like any other text.
void jw_key(struct json_writer *w, const char *key);
// Invalid UTF-8 is repaired.
void jw_text(struct json_writer *w, const char *key, struct bytes text);
// NULL is written as null.
void jw_string(struct json_writer *w, const char *key, const char *text);
void jw_uint(struct json_writer *w, const char *key, uint64_t value);
// "0x2a", padded with zeros to at least `digits`, which is at most 16.
void jw_hex(struct json_writer *w, const char *key, uint64_t value, unsigned digits);
// "2026-01-31T12:00:00Z"
void jw_time(struct json_writer *w, const char *key, int64_t unix_seconds);
