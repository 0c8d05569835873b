// msgpack-c allocates room for as many items as a list claims to have, so five bytes can ask it for
// 128 GiB. Here an item takes memory only once it has been read.
#include "unwind/snapshot/message_pack.h"

#include "base/cursor.h"
#include "base/text.h"

#define MAX_VALUES 200000 // one byte can become some 300 in jansson
#define MAX_NESTING 32

// A value's first byte. Each of these starts a run, in which either that byte holds a size, or the
// width of what follows doubles from one to the next.
enum {
	FIXMAP = 0x80,
	FIXARRAY = 0x90,
	FIXSTR = 0xa0,
	NIL = 0xc0,
	BOOLEAN = 0xc2,
	BIN = 0xc4,
	EXT = 0xc7,
	FLOAT = 0xca,
	UINT = 0xcc,
	INT = 0xd0,
	FIXEXT = 0xd4,
	STR = 0xd9,
	ARRAY = 0xdc,
	MAP = 0xde,
	NEGATIVE_FIXINT = 0xe0,
};

struct reader {
	struct cursor c;
	size_t values_left;
	unsigned depth;
	struct buffer scratch;
};

static json_t *read_value(struct reader *r);

static bool may_read_another(struct reader *r)
{
	if (r->c.failed || r->values_left == 0)
		return false;
	r->values_left--;
	return true;
}

static json_t *read_string(struct reader *r, uint64_t size)
{
	r->scratch.size = 0;
	text_append_repaired(&r->scratch, cursor_bytes(&r->c, size));
	const char *text = buffer_string(&r->scratch);
	return json_stringn(text, r->scratch.failed ? 0 : r->scratch.size);
}

// A member whose key is no string is left out.
static json_t *read_items(struct reader *r, json_t *container, uint64_t count)
{
	if (++r->depth > MAX_NESTING)
		cursor_fail(&r->c);
	for (; count > 0 && may_read_another(r); count--) {
		json_t *first = read_value(r);
		if (json_is_array(container))
			json_array_append(container, first);
		else
			json_object_set_new(container, json_string_value(first), read_value(r));
		json_decref(first);
	}
	r->depth--;
	return container;
}

static json_t *read_real(struct cursor *c, size_t width)
{
	union {
		uint32_t narrow_bits;
		uint64_t wide_bits;
		float narrow;
		double wide;
	} real;
	if (width == sizeof real.narrow)
		real.narrow_bits = cursor_u32(c);
	else
		real.wide_bits = cursor_u64(c);
	// JSON has no infinity.
	return json_real(width == sizeof real.narrow ? real.narrow : real.wide) ?: json_null();
}

static json_t *read_unsigned(struct cursor *c, size_t width)
{
	uint64_t value = cursor_uint(c, width);
	return value <= INT64_MAX ? json_integer((int64_t)value) : json_real((double)value);
}

static json_t *pass_over(struct cursor *c, uint64_t size)
{
	cursor_skip(c, size);
	return json_null();
}

static json_t *read_value(struct reader *r)
{
	struct cursor *c = &r->c;
	unsigned lead = cursor_u8(c);
	if (lead < FIXMAP || lead >= NEGATIVE_FIXINT)
		return json_integer((int8_t)lead);
	if (lead >= MAP)
		return read_items(r, json_object(), cursor_uint(c, 2u << (lead - MAP)));
	if (lead >= ARRAY)
		return read_items(r, json_array(), cursor_uint(c, 2u << (lead - ARRAY)));
	if (lead >= STR)
		return read_string(r, cursor_uint(c, 1u << (lead - STR)));
	if (lead >= FIXEXT)
		return pass_over(c, 1 + (1u << (lead - FIXEXT)));
	if (lead >= INT)
		return json_integer(cursor_int(c, 1u << (lead - INT)));
	if (lead >= UINT)
		return read_unsigned(c, 1u << (lead - UINT));
	if (lead >= FLOAT)
		return read_real(c, 4u << (lead - FLOAT));
	if (lead >= EXT)
		return pass_over(c, 1 + cursor_uint(c, 1u << (lead - EXT)));
	if (lead >= BIN)
		return pass_over(c, cursor_uint(c, 1u << (lead - BIN)));
	if (lead >= BOOLEAN)
		return json_boolean(lead - BOOLEAN);
	if (lead >= NIL) // and after it the one byte that means nothing
		return pass_over(c, lead == NIL ? 0 : UINT64_MAX);
	if (lead >= FIXSTR)
		return read_string(r, lead - FIXSTR);
	if (lead >= FIXARRAY)
		return read_items(r, json_array(), lead - FIXARRAY);
	return read_items(r, json_object(), lead - FIXMAP);
}

json_t *message_pack_read(struct bytes packed, bool *is_whole)
{
	struct reader r = { .c = cursor_over(packed, true), .values_left = MAX_VALUES };
	json_t *values = json_array();
	while (cursor_more(&r.c) && may_read_another(&r)) {
		json_t *value = read_value(&r);
		if (!r.c.failed && json_array_append(values, value) != 0)
			cursor_fail(&r.c);
		json_decref(value);
	}
	*is_whole = !r.c.failed && r.values_left > 0;
	buffer_deinit(&r.scratch);
	return values;
}
