#include "unwind/tables/tables.h"

#include "unwind/tables/cfi.h"
#include "unwind/tables/exidx.h"
#include "unwind/tables/sframe.h"

#define SEGMENT_GNU_SFRAME 0x6474e554

// A row takes two bytes of a table at the least, and sixteen of the budget.
#define BUDGET_PER_BYTE 64

static const char *const section_names[SOURCE_COUNT] = {
	[SOURCE_EXIDX] = ".ARM.exidx",
	[SOURCE_SFRAME] = ".sframe",
	[SOURCE_EH_FRAME] = ".eh_frame",
	[SOURCE_DEBUG_FRAME] = ".debug_frame",
};

static struct table_bytes table_at(const struct object *object, uint64_t address)
{
	return (struct table_bytes){ object_bytes_at(object, address), address, object->big_endian,
				     .end_is_unknown = true };
}

// For a file that has lost its section headers.
static struct table_bytes table_by_segment(const struct object *object, enum rule_source source)
{
	uint32_t type = source == SOURCE_SFRAME	 ? SEGMENT_GNU_SFRAME
			: source == SOURCE_EXIDX ? PT_ARM_EXIDX
						 : PT_GNU_EH_FRAME;
	const struct segment *segment = object_segment(object, type);
	if (object->section_count > 0 || source == SOURCE_DEBUG_FRAME || !segment)
		return (struct table_bytes){ 0 };
	struct table_bytes found = table_at(object, segment->address);
	uint64_t address;
	if (source == SOURCE_EXIDX)
		found.contents = bytes_clip(found.contents, 0, segment->file_size);
	if (source != SOURCE_EH_FRAME)
		return found;
	if (cfi_locate_eh_frame(&found, object->word_size, &address))
		return table_at(object, address);
	return (struct table_bytes){ 0 };
}

static size_t stored_size(const struct object *object, enum rule_source source)
{
	if (source == SOURCE_EXIDX && !(object->arch && object->arch->has_exidx))
		return 0;
	const struct section *section = object_section(object, section_names[source]);
	return section ? section->stored.size : table_by_segment(object, source).contents.size;
}

bool has_unwind_tables(const struct object *object)
{
	for (unsigned source = 0; source < SOURCE_COUNT; source++)
		if (object->arch && stored_size(object, source) > 4) // more than a terminator
			return true;
	return false;
}

static void compile(struct rule_table *table, const struct object *object, enum rule_source source,
		    struct arena *scratch)
{
	const struct section *section = object_section(object, section_names[source]);
	struct table_bytes found = table_by_segment(object, source);
	struct error err;
	if (section) {
		found = (struct table_bytes){ .address = section->address,
					      .big_endian = object->big_endian };
		if (!section_contents(object, section, scratch, &found.contents, &err))
			warn(table->warnings, "%s", err.message);
	}
	if (found.contents.size == 0)
		return;
	// The file's size counts too, as a few bytes of SFrame rightly cover a long PLT.
	table->budget = BUDGET_PER_BYTE * (found.contents.size + 16 * KIB) + 4 * object->file.size;
	if (source == SOURCE_SFRAME)
		sframe_compile(table, &found);
	else if (source == SOURCE_EXIDX)
		exidx_compile(table, &found, object);
	else
		cfi_compile(table, &found, source);
}

bool tables_compile(struct rule_table *table, const struct object *objects, size_t object_count,
		    unsigned sources)
{
	struct arena scratch = { 0 };
	for (unsigned source = 0; source < SOURCE_COUNT && table->arch; source++) {
		const struct object *best = objects;
		for (size_t i = 1; i < object_count; i++)
			if (stored_size(&objects[i], source) > stored_size(best, source))
				best = &objects[i];
		if (sources >> source & 1 && (source != SOURCE_EXIDX || table->arch->has_exidx))
			compile(table, best, source, &scratch);
	}
	spans_flatten(&table->rows);
	bool ok = !scratch.failed && !table->rows.failed && !table->rules.failed;
	arena_deinit(&scratch);
	return ok;
}
