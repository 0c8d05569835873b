#include "unwind/objects/companion.h"

#include "unwind/objects/identity.h"

#define MAX_ID_SIZE 64

// A kernel module has a build id and no segments too, but it has sections to load.
static bool has_nothing_to_load(const struct object *object)
{
	for (size_t i = 0; i < object->section_count; i++)
		if ((object->sections[i].flags & SHF_ALLOC) && object->sections[i].type != SHT_NOTE)
			return false;
	return true;
}

enum symbol_form form_of_object(const struct object *object)
{
	if (object->end != 0)
		return FORM_ELF;
	if (object_section(object, ".debug_info.dwo"))
		return object_section(object, ".debug_cu_index") ? FORM_DWP : FORM_DWO;
	// Files may have nothing in common but strings.
	bool has_dwarf =
		object_section(object, ".debug_info") || object_section(object, ".debug_str");
	bool has_id = object_section(object, ".debug_sup") || build_id_of_object(object).size > 0;
	return has_dwarf && has_id && has_nothing_to_load(object) ? FORM_DWZ : FORM_ELF;
}

static struct cursor section_cursor(const struct object *object, const char *name,
				    struct arena *arena)
{
	const struct section *section = object_section(object, name);
	struct bytes contents = { 0 };
	if (section)
		section_contents(object, section, arena, &contents, &(struct error){ 0 });
	return cursor_over(contents, object->big_endian);
}

// DWARF 5 has one section for both ends of the link.
static struct supplement_link read_debug_sup(const struct object *object, struct arena *arena)
{
	struct cursor c = section_cursor(object, ".debug_sup", arena);
	cursor_skip(&c, 3); // its version, and which end this is
	struct supplement_link link = { .path = cursor_string(&c) };
	link.id = cursor_bytes(&c, cursor_uleb(&c));
	return link;
}

struct supplement_link supplement_needed_by(const struct object *object, struct arena *arena)
{
	struct cursor c = section_cursor(object, ".gnu_debugaltlink", arena);
	struct supplement_link link = { .path = cursor_string(&c) };
	link.id = cursor_rest(&c);
	if (link.id.size == 0)
		link = read_debug_sup(object, arena);
	link.id = bytes_clip(link.id, 0, MAX_ID_SIZE);
	return link;
}

struct bytes supplement_id(const struct object *supplement, struct arena *arena)
{
	struct bytes id = read_debug_sup(supplement, arena).id;
	return bytes_clip(id.size ? id : build_id_of_object(supplement), 0, MAX_ID_SIZE);
}

struct debug_link debug_link_of(const struct object *object)
{
	const struct section *section = object_section(object, ".gnu_debuglink");
	if (!section)
		return (struct debug_link){ 0 };
	struct cursor c = cursor_over(section->stored, object->big_endian);
	struct debug_link link = { .name = cursor_string(&c) };
	cursor_seek(&c, round_up(c.pos, 4));
	link.crc = cursor_u32(&c);
	return c.failed ? (struct debug_link){ 0 } : link;
}

int companions_by_soundness(const struct object *a, const struct object *b)
{
	if (a == b)
		return 0;
	return COMPARE(a->truncated, b->truncated) ?: COMPARE(b->file.size, a->file.size) ?:
		memcmp(a->file.data, b->file.data, a->file.size);
}
