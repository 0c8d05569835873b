#include "unwind/snapshot/message_pack.h"

#include "base/text.h"

#include <msgpack.h>

#define MAX_VALUES 200000 // one byte can become some 300 in jansson

struct converter {
	size_t values_left;
	struct buffer scratch;
};

static struct bytes repaired(struct converter *c, msgpack_object_str text)
{
	c->scratch.size = 0;
	text_append_repaired(&c->scratch, (struct bytes){ (const uint8_t *)text.ptr, text.size });
	return (struct bytes){ (const uint8_t *)buffer_string(&c->scratch),
			       c->scratch.failed ? 0 : c->scratch.size };
}

// The recursion is as deep as the library lets values nest, which is 32.
static json_t *convert(struct converter *c, const msgpack_object *value);

static json_t *convert_array(struct converter *c, msgpack_object_array array)
{
	json_t *items = json_array();
	for (size_t i = 0; i < array.size && c->values_left > 0; i++)
		json_array_append_new(items, convert(c, &array.ptr[i]));
	return items;
}

static json_t *convert_map(struct converter *c, msgpack_object_map map)
{
	json_t *members = json_object();
	for (size_t i = 0; i < map.size && c->values_left > 0; i++) {
		if (map.ptr[i].key.type != MSGPACK_OBJECT_STR)
			continue;
		json_t *value = convert(c, &map.ptr[i].val);
		json_object_set_new(members, (const char *)repaired(c, map.ptr[i].key.via.str).data,
				    value);
	}
	return members;
}

static json_t *convert(struct converter *c, const msgpack_object *value)
{
	c->values_left -= c->values_left > 0;
	switch (value->type) {
	case MSGPACK_OBJECT_BOOLEAN:
		return json_boolean(value->via.boolean);
	case MSGPACK_OBJECT_POSITIVE_INTEGER:
		return value->via.u64 <= INT64_MAX ? json_integer(value->via.i64)
						   : json_real((double)value->via.u64);
	case MSGPACK_OBJECT_NEGATIVE_INTEGER:
		return json_integer(value->via.i64);
	case MSGPACK_OBJECT_FLOAT32:
	case MSGPACK_OBJECT_FLOAT64:
		return json_real(value->via.f64) ?: json_null(); // JSON has no infinity
	case MSGPACK_OBJECT_STR: {
		struct bytes text = repaired(c, value->via.str);
		return json_stringn((const char *)text.data, text.size);
	}
	case MSGPACK_OBJECT_ARRAY:
		return convert_array(c, value->via.array);
	case MSGPACK_OBJECT_MAP:
		return convert_map(c, value->via.map);
	default:
		return json_null();
	}
}

json_t *message_pack_read(struct bytes packed, bool *is_whole)
{
	struct converter c = { .values_left = MAX_VALUES };
	json_t *values = json_array();
	msgpack_unpacked next;
	msgpack_unpacked_init(&next);
	*is_whole = true;
	for (size_t offset = 0; offset < packed.size && *is_whole;) {
		*is_whole = msgpack_unpack_next(&next, (const char *)packed.data, packed.size,
						&offset) == MSGPACK_UNPACK_SUCCESS &&
			    json_array_append_new(values, convert(&c, &next.data)) == 0 &&
			    c.values_left > 0;
	}
	msgpack_unpacked_destroy(&next);
	buffer_deinit(&c.scratch);
	return values;
}
