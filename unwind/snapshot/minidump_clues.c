// The stream is u32 flags, and then for some of the modules:
//
//     u64 start, entry, program headers, dynamic section
//     u32 flags, count of mappings
//     for each mapping: u64 start, end, file offset
#include "unwind/snapshot/minidump_clues.h"

#include "unwind/snapshot/readers.h"

#define MAPPING_SIZE 24

enum {
	LACKS_CODE = 1,
	LACKS_FAULT_ADDRESS = 2,
	LACKS_MAIN_MODULE = 4,
};

enum {
	HAS_HEADER = 1,
	IS_UNLISTED = 2,
	END_IS_A_GUESS = 4,
	LACKS_NAME = 8,
};

static bool is_known_by_id(const struct module *module)
{
	return module->identity.code_id && module->has_header &&
	       (!module->mappings || module->mappings->file_offset == 0);
}

static void write_module(const struct module *module, bool big_endian, struct buffer *out)
{
	uint64_t places[] = { module->start, module->entry, module->program_headers,
			      module->dynamic };
	for (size_t i = 0; i < COUNT_OF(places); i++)
		buffer_uint(out, places[i], 8, big_endian);
	uint32_t flags = module->has_header * HAS_HEADER | module->is_unlisted * IS_UNLISTED |
			 module->end_is_a_guess * END_IS_A_GUESS | module->lacks_name * LACKS_NAME;
	buffer_uint(out, flags, 4, big_endian);
	buffer_uint(out, module->mapping_count, 4, big_endian);
	for (size_t i = 0; i < module->mapping_count; i++) {
		buffer_uint(out, module->mappings[i].start, 8, big_endian);
		buffer_uint(out, module->mappings[i].end, 8, big_endian);
		buffer_uint(out, module->mappings[i].file_offset, 8, big_endian);
	}
}

void minidump_clues_write(const struct snapshot *s, struct buffer *out)
{
	bool has_main = false;
	vector_each(module, &s->modules)
		has_main |= module->is_main;
	uint32_t flags = !s->has_code * LACKS_CODE | !s->has_fault_address * LACKS_FAULT_ADDRESS |
			 !has_main * LACKS_MAIN_MODULE;
	buffer_uint(out, flags, 4, s->memory.big_endian);
	vector_each(module, &s->modules)
		if (!is_known_by_id(module))
			write_module(module, s->memory.big_endian, out);
}

static void read_mappings(struct snapshot *s, struct cursor c, struct module *module)
{
	size_t count = min_u64(cursor_left(&c) / MAPPING_SIZE, MAX_MAPPINGS);
	struct mapping *mappings = count ? arena_array(s->arena, count, sizeof *mappings) : NULL;
	for (size_t i = 0; mappings && i < count; i++) {
		mappings[i].start = cursor_u64(&c);
		mappings[i].end = cursor_u64(&c);
		mappings[i].file_offset = cursor_u64(&c);
		mappings[i].path = module->path;
	}
	module->mappings = mappings;
	module->mapping_count = mappings ? count : 0;
}

static void read_module(struct snapshot *s, struct cursor *c)
{
	uint64_t start = cursor_u64(c), entry = cursor_u64(c), program_headers = cursor_u64(c),
		 dynamic = cursor_u64(c);
	uint32_t flags = cursor_u32(c);
	struct cursor mappings = cursor_part(c, (uint64_t)cursor_u32(c) * MAPPING_SIZE);
	struct module *module = snapshot_module_at(s, start);
	if (c->failed || !module || module->start != start || module->mappings)
		return;
	module->entry = entry;
	module->program_headers = program_headers;
	module->dynamic = dynamic;
	module->has_header = flags & HAS_HEADER;
	module->is_unlisted = flags & IS_UNLISTED;
	module->end_is_a_guess = flags & END_IS_A_GUESS;
	module->lacks_name = flags & LACKS_NAME;
	read_mappings(s, mappings, module);
}

void minidump_clues_read(struct snapshot *s, struct cursor stream)
{
	uint32_t flags = cursor_u32(&stream);
	if (stream.failed)
		return;
	s->has_code &= !(flags & LACKS_CODE);
	s->has_fault_address &= !(flags & LACKS_FAULT_ADDRESS);
	vector_each(module, &s->modules)
		module->is_main &= !(flags & LACKS_MAIN_MODULE);
	snapshot_settle_modules(s);
	while (cursor_more(&stream))
		read_module(s, &stream);
}
