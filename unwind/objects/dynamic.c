#include "unwind/objects/dynamic.h"

bool dynamic_tag_locates_symbols(uint64_t tag)
{
	return tag == DT_STRTAB || tag == DT_SYMTAB || tag == DT_HASH || tag == DT_GNU_HASH ||
	       tag == DT_VERSYM || tag == DT_VERDEF || tag == DT_VERNEED || tag == DT_REL ||
	       tag == DT_RELA;
}

static bool find(const struct object *object, struct bytes entries, uint64_t wanted,
		 uint64_t *value)
{
	struct cursor c = cursor_over(entries, object->big_endian);
	for (uint64_t tag; (tag = cursor_uint(&c, object->word_size)) != DT_NULL;) {
		*value = cursor_uint(&c, object->word_size);
		if (tag == wanted)
			return !c.failed;
	}
	return false;
}

// Nothing states the size of the symbol table, but another table always comes next.
static struct bytes symbols_of(const struct object *object, struct bytes entries)
{
	uint64_t start, end = UINT64_MAX;
	if (!find(object, entries, DT_SYMTAB, &start))
		return (struct bytes){ 0 };
	struct cursor c = cursor_over(entries, object->big_endian);
	for (uint64_t tag; (tag = cursor_uint(&c, object->word_size)) != DT_NULL;) {
		uint64_t address = cursor_uint(&c, object->word_size);
		if (dynamic_tag_locates_symbols(tag) && address > start)
			end = min_u64(end, address);
	}
	return bytes_clip(object_bytes_at(object, start), 0, end - start);
}

static struct bytes contents_of(const struct object *object, uint32_t type, size_t limit)
{
	const struct segment *s = object_segment(object, type);
	return s ? bytes_clip(object->file, s->offset, min_u64(s->file_size, limit))
		 : (struct bytes){ 0 };
}

struct dynamic dynamic_of(const struct object *object)
{
	struct bytes entries = contents_of(object, PT_DYNAMIC,
					   (size_t)MAX_DYNAMIC_ENTRIES * 2 * object->word_size);
	struct dynamic found = {
		.interpreter = string_table_at(
			string_table(contents_of(object, PT_INTERP, SMALLEST_PAGE)), 0),
		.symbols = symbols_of(object, entries),
	};
	for (size_t i = 0; i < object->segment_count; i++)
		if (object->segments[i].type == PT_DYNAMIC)
			found.address = object->segments[i].address;

	uint64_t strings, size, name;
	if (find(object, entries, DT_STRTAB, &strings) && find(object, entries, DT_STRSZ, &size))
		found.strings = string_table(bytes_clip(object_bytes_at(object, strings), 0, size));
	if (find(object, entries, DT_SONAME, &name))
		found.soname = string_table_at(found.strings, name);
	return found;
}
