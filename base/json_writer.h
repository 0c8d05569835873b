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

// Bare values. What follows is inline, so that a key is copied as the constant that it is.
void jw_put_text(struct buffer *out, struct bytes text);
void jw_put_uint(struct buffer *out, uint64_t value);
void jw_put_hex(struct buffer *out, uint64_t value, unsigned digits);

// Invalid UTF-8 is repaired.
static inline void jw_text(struct json_writer *w, const char *key, struct bytes text)
{
	jw_begin_value(w, key, text.size + 2);
	jw_put_text(w->out, text);
}

// NULL is written as null.
static inline void jw_string(struct json_writer *w, const char *key, const char *text)
{
	if (text)
		jw_text(w, key, bytes_of_string(text));
	else
		jw_null(w, key);
}

static inline void jw_uint(struct json_writer *w, const char *key, uint64_t value)
{
	jw_begin_value(w, key, 0);
	jw_put_uint(w->out, value);
}

// "0x2a", padded with zeros to at least `digits`, which is at most 16.
static inline void jw_hex(struct json_writer *w, const char *key, uint64_t value, unsigned digits)
{
	jw_begin_value(w, key, 0);
	jw_put_hex(w->out, value, digits);
}

// These write null for what is not known.

static inline void jw_uint_if(struct json_writer *w, const char *key, bool is_known, uint64_t value)
{
	if (is_known)
		jw_uint(w, key, value);
	else
		jw_null(w, key);
}

static inline void jw_hex_if(struct json_writer *w, const char *key, bool is_known, uint64_t value,
			     unsigned digits)
{
	if (is_known)
		jw_hex(w, key, value, digits);
	else
		jw_null(w, key);
}

// Where an item began, so that it can be taken back.
struct jw_mark {
	size_t size;
	bool needs_comma;
};

static inline struct jw_mark jw_mark(const struct json_writer *w)
{
	return (struct jw_mark){ w->out->size, w->needs_comma };
}

// Takes back what followed the mark if the buffer has grown past `limit`, and returns false if so.
static inline bool jw_keep_within(struct json_writer *w, struct jw_mark mark, size_t limit)
{
	if (w->out->size <= limit)
		return true;
	w->out->size = mark.size;
	w->needs_comma = mark.needs_comma;
	return false;
}

// A key that came from outside, escaped like any other text.
void jw_key(struct json_writer *w, const char *key);
// "2026-01-31T12:00:00Z"
void jw_time(struct json_writer *w, const char *key, int64_t unix_seconds);
