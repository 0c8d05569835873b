#include "unwind/snapshot/minidump.h"

#define ANNOTATION_IS_STRING 1

struct reader {
	struct minidump *dump;
	// Lists and strings may be shared without end, so reading them is rationed by the file's
	// size.
	uint64_t allowance;
};

static bool afford(struct reader *r, uint64_t cost)
{
	r->allowance -= min_u64(cost, r->allowance);
	if (r->allowance == 0)
		warn(r->dump->snapshot->warnings,
		     "the annotations expand beyond reason, and were cut short");
	return r->allowance > 0;
}

// The entries of a counted list.
static struct cursor follow_list(struct reader *r, struct cursor *location, size_t entry_size)
{
	struct cursor c = minidump_location(r->dump, location);
	uint64_t size = (uint64_t)cursor_u32(&c) * entry_size;
	return cursor_part(&c, afford(r, min_u64(size, cursor_left(&c))) ? size : 0);
}

static void add(struct reader *r, uint32_t key_offset, uint32_t value_offset)
{
	struct bytes key = minidump_counted(r->dump, key_offset);
	struct bytes value = minidump_counted(r->dump, value_offset);
	if (afford(r, key.size + value.size))
		snapshot_add_annotation(r->dump->snapshot, key, value);
}

static void read_dictionary(struct reader *r, struct cursor *location)
{
	for (struct cursor c = follow_list(r, location, 8); cursor_more(&c);) {
		uint32_t key = cursor_u32(&c);
		add(r, key, cursor_u32(&c));
	}
}

static void read_module(struct reader *r, struct cursor module)
{
	cursor_skip(&module, 12); // a version, and a list of strings that have no keys
	read_dictionary(r, &module);
	for (struct cursor c = follow_list(r, &module, 12); cursor_more(&c);) {
		uint32_t key = cursor_u32(&c), type = cursor_u16(&c);
		cursor_skip(&c, 2);
		uint32_t value = cursor_u32(&c);
		if (type == ANNOTATION_IS_STRING)
			add(r, key, value);
	}
}

static const char *read_uuid(struct arena *arena, struct cursor *c)
{
	struct bytes guid = cursor_bytes(c, 16);
	char *hex = (char *)debug_id_from_guid(arena, guid, 0);
	if (!hex || strlen(hex) < 32)
		return NULL;
	for (char *digit = hex; *digit; digit++)
		*digit |= 0x20; // lower case; the digits have the bit already
	return arena_printf(arena, "%.8s-%.4s-%.4s-%.4s-%.12s", hex, hex + 8, hex + 12, hex + 16,
			    hex + 20);
}

void crashpad_info_read(struct minidump *dump, struct cursor stream)
{
	struct snapshot *s = dump->snapshot;
	struct reader r = { .dump = dump, .allowance = 4 * dump->file.size };
	cursor_skip(&stream, 4); // the version: later ones only add fields
	s->report_id = read_uuid(s->arena, &stream);
	const char *client_id = read_uuid(s->arena, &stream);
	if (client_id) // under the name that Crashpad uploads it by
		snapshot_add_annotation(s, bytes_of_string("guid"), bytes_of_string(client_id));
	read_dictionary(&r, &stream);
	for (struct cursor links = follow_list(&r, &stream, 12); cursor_more(&links);) {
		cursor_skip(&links, 4); // which module
		read_module(&r, minidump_location(dump, &links));
	}
}
