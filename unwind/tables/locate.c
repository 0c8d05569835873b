#include "unwind/tables/locate.h"

#include "unwind/tables/cfi.h"

#define SEGMENT_GNU_SFRAME 0x6474e554

static const char *const section_names[SOURCE_COUNT] = {
	[SOURCE_EXIDX] = ".ARM.exidx",
	[SOURCE_SFRAME] = ".sframe",
	[SOURCE_EH_FRAME] = ".eh_frame",
	[SOURCE_DEBUG_FRAME] = ".debug_frame",
};

static void add_place(struct table_places *places, struct table_place place)
{
	if (places->count < MAX_PLACES && (place.section || place.loaded.contents.size > 0))
		places->items[places->count++] = place;
}

// If so, a table that no section is named for does not exist.
static bool has_section_names(const struct object *object)
{
	for (size_t i = 0; i < object->section_count; i++)
		if (strcmp(object->sections[i].name, ".text") == 0 ||
		    strcmp(object->sections[i].name, ".shstrtab") == 0)
			return true;
	return false;
}

static struct table_bytes loaded_at(const struct object *object, uint64_t address)
{
	return (struct table_bytes){ object_bytes_at(object, address), address, object->big_endian,
				     .end_is_unknown = true, .object = object };
}

static void add_segment_of_type(struct table_places *places, const struct object *object,
				uint32_t type)
{
	const struct segment *segment = object_segment(object, type);
	if (!segment)
		return;
	struct table_bytes loaded = loaded_at(object, segment->address);
	loaded.contents = bytes_clip(loaded.contents, 0, segment->file_size);
	add_place(places, (struct table_place){ .loaded = loaded });
}

static bool header_leads_to_eh_frame(const struct object *object, uint64_t *address)
{
	const struct segment *segment = object_segment(object, PT_GNU_EH_FRAME);
	if (!segment)
		return false;
	struct table_bytes header = loaded_at(object, segment->address);
	if (!cfi_locate_eh_frame(&header, object->word_size, address))
		return false;
	struct table_bytes table = loaded_at(object, *address);
	return cfi_starts_section(&table, SOURCE_EH_FRAME, object->word_size);
}

// .eh_frame_hdr may be absent, empty or wrong, so it does no more than choose the first to try.
static void add_segments_to_search(struct table_places *places, const struct object *object)
{
	uint64_t hint = 0;
	bool has_hint = header_leads_to_eh_frame(object, &hint);
	if (object->type == ET_CORE || (!has_hint && has_section_names(object)))
		return;
	for (size_t i = 0; i < object->segment_count && places->count < MAX_PLACES; i++) {
		const struct segment *segment = &object->segments[i];
		if (segment->type != PT_LOAD)
			continue;
		struct table_place place = {
			.loaded = { bytes_clip(object->file, segment->offset, segment->file_size),
				    segment->address, object->big_endian, .object = object },
			.needs_search = true,
		};
		if (has_hint && hint - segment->address < segment->file_size && places->count > 0) {
			struct table_place displaced = places->items[0];
			places->items[0] = place;
			place = displaced;
		}
		add_place(places, place);
	}
}

static void add_nameless_debug_frame(struct table_places *places, const struct object *object)
{
	for (size_t i = 0; i < object->section_count && places->count == 0; i++) {
		const struct section *section = &object->sections[i];
		struct table_bytes bytes = { section->stored, .big_endian = object->big_endian };
		if (!(section->flags & (SHF_ALLOC | SHF_COMPRESSED)) &&
		    cfi_starts_section(&bytes, SOURCE_DEBUG_FRAME, object->word_size))
			add_place(places, (struct table_place){ .section = section });
	}
}

void locate_tables(const struct object *object, enum rule_source source,
		   struct table_places *places)
{
	places->count = 0;
	if (!object->arch || !section_names[source] ||
	    (source == SOURCE_EXIDX && !object->arch->has_exidx))
		return;
	const struct section *section = object_section(object, section_names[source]);
	if (section)
		add_place(places, (struct table_place){ .section = section });
	else if (source == SOURCE_EH_FRAME)
		add_segments_to_search(places, object);
	else if (has_section_names(object))
		return;
	else if (source == SOURCE_DEBUG_FRAME)
		add_nameless_debug_frame(places, object);
	else
		add_segment_of_type(places, object,
				    source == SOURCE_EXIDX ? PT_ARM_EXIDX : SEGMENT_GNU_SFRAME);
}
