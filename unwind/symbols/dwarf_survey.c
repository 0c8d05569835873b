#include "unwind/symbols/dwarf_survey.h"

#include "unwind/objects/companion.h"
#include "unwind/symbols/dwarf_die.h"
#include "unwind/symbols/dwarf_package.h"

struct found_split {
	uint64_t id;
	const struct dwarf_unit *skeleton; // may be NULL
};

typedef VECTOR(struct found_split) found_list;

const char *skeleton_split_path(const struct dwarf_unit *skeleton, struct arena *arena)
{
	const char *parts[] = { skeleton->directory, skeleton->split_file };
	return skeleton->split_file ? dwarf_path(skeleton->dwarf, arena, parts, COUNT_OF(parts))
				    : NULL;
}

static int by_id(const void *left, const void *right)
{
	const struct found_split *a = left, *b = right;
	return COMPARE(a->id, b->id) ?: COMPARE((uintptr_t)a->skeleton, (uintptr_t)b->skeleton);
}

// Past the limit, a binary and its .dwp keep the same ids, and so still find each other.
static void keep_splits(struct dwarf_survey *survey, found_list *found, struct arena *arena)
{
	size_t room = min_u64(found->count, UNSPOOL_MAX_LINKS), count = 0;
	struct split_name *splits = arena_array(arena, room, sizeof *splits);
	vector_sort(found, by_id);
	vector_each(split, found)
		if (splits && count < room && (count == 0 || splits[count - 1].id != split->id))
			splits[count++] = (struct split_name){
				split->id,
				split->skeleton ? skeleton_split_path(split->skeleton, arena) : NULL
			};
	survey->splits = splits;
	survey->split_count = count;
	arena->failed |= found->failed;
	vector_deinit(found);
}

static void list_packaged(struct dwarf_survey *survey, struct bytes index, bool big_endian,
			  struct arena *arena)
{
	package_entry_list entries = { 0 };
	found_list found = { 0 };
	package_read(index, big_endian, &entries);
	vector_each(entry, &entries)
		vector_push(&found, (struct found_split){ .id = entry->id });
	keep_splits(survey, &found, arena);
	arena->failed |= entries.failed;
	vector_deinit(&entries);
}

static void list_units(struct dwarf_survey *survey, const struct object *object,
		       struct arena *arena)
{
	struct dwarf dwarf;
	found_list found = { 0 };
	arena->failed |= !dwarf_open(&dwarf, object, NULL, (struct code_range){ 0 }, 1);
	vector_each(unit, &dwarf.units)
		if (dwarf.is_split ? unit->describes_code : unit->is_skeleton)
			vector_push(&found, (struct found_split){ unit->split_id,
								  dwarf.is_split ? NULL : unit });
	keep_splits(survey, &found, arena);
	dwarf_close(&dwarf);
}

struct dwarf_survey dwarf_survey(const struct object *object, struct arena *arena)
{
	// Compilers write only the abbreviations that they use, and those are few.
	struct arena scratch = { 0 };
	struct abbrev_census census =
		abbrev_census(dwarf_section_of(object, DEBUG_ABBREV, &scratch));
	struct dwarf_survey survey = { .has_functions = census.has_functions,
				       .has_inlines = census.has_inlined_calls };
	enum symbol_form form = form_of_object(object);
	if (form == FORM_DWP)
		list_packaged(&survey, dwarf_section_of(object, DEBUG_CU_INDEX, &scratch),
			      object->big_endian, arena);
	else if (form == FORM_DWO || (form == FORM_ELF && census.names_split_files))
		list_units(&survey, object, arena);
	arena->failed |= scratch.failed;
	arena_deinit(&scratch);
	return survey;
}
