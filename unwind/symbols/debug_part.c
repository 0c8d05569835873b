// Which of a module's ELF files a debugger should be given.
#include "unwind/include/serving.h"

#include "unwind/symbols/dwarf.h"
#include "unwind/symbols/elf_symbols.h"

// Each counts for more than all those before it.
enum merit {
	WILL_DO = 1 << 0,
	HAS_SYMBOL_TABLE = 1 << 1,
	STANDS_ALONE = 1 << 2, // its DWARF needs no dwz file
	HAS_DWARF = 1 << 3,
	HAS_SECTIONS = 1 << 4,
	IS_WHOLE = 1 << 5,
};

// A debug file keeps the headers of the code, and may keep its segments' sizes, but not its bytes.
static bool has_code(const struct object *object)
{
	for (size_t i = 0; i < object->section_count; i++) {
		const struct section *s = &object->sections[i];
		if ((s->flags & SHF_ALLOC) && s->type == SHT_PROGBITS && s->stored.size > 0 &&
		    strcmp(s->name, ".interp") != 0)
			return true;
	}
	return object->section_count == 0 && object_segment(object, PT_LOAD);
}

// A client asks all its servers at once and takes the first file. So a binary that merely has names
// is not offered as debug information, which another server may really have.
static bool has_debug_information(const struct object *object)
{
	return object_section(object, ".debug_info") || object_section(object, ".debug_str") ||
	       (has_symbol_table(object) && !has_code(object));
}

// By the name that the file has for it, since what is stored under ".zdebug_info" would make no
// sense to a client that asked for ".debug_info".
static const struct section *find_section(const struct object *object, const char *name)
{
	bool is_zdebug = bytes_start_with(bytes_of_string(name), ".zdebug_");
	for (size_t i = 0; i < object->section_count; i++) {
		const struct section *s = &object->sections[i];
		if (s->stored.size > 0 && s->stored.size == s->size && s->is_zdebug == is_zdebug &&
		    (is_zdebug ? strcmp(s->name + 1, name + 2) : strcmp(s->name, name)) == 0)
			return s;
	}
	return NULL;
}

// Empty if the file does not have it.
static struct bytes find_part(const struct object *object, enum debug_part_kind kind,
			      const char *name)
{
	if (kind == DEBUG_PART_SECTION) {
		const struct section *section = find_section(object, name);
		return section ? section->stored : (struct bytes){ 0 };
	}
	bool will_do = (kind == DEBUG_PART_EXECUTABLE ? has_code : has_debug_information)(object);
	return will_do ? object->file : (struct bytes){ 0 };
}

static unsigned merits_of(const struct object *object)
{
	bool needs_supplement =
		object_section(object, ".gnu_debugaltlink") || object_section(object, ".debug_sup");
	return WILL_DO | has_symbol_table(object) * HAS_SYMBOL_TABLE |
	       (has_dwarf(object) ? HAS_DWARF | !needs_supplement * STANDS_ALONE : 0) |
	       (object->section_count > 0) * HAS_SECTIONS | !object->truncated * IS_WHOLE;
}

bool unspool_find_debug_part(const struct bytes *files, size_t file_count,
			     enum debug_part_kind kind, const char *section,
			     struct debug_part *part, struct error *err)
{
	unsigned best = 0;
	for (size_t i = 0; i < file_count; i++) {
		struct arena arena = { 0 };
		struct object object;
		struct bytes found = { 0 };
		if (object_read(&object, files[i], &arena, err))
			found = find_part(&object, kind, section);
		unsigned merits = found.size > 0 ? merits_of(&object) : 0;
		bool lacks_memory = arena.failed;
		arena_deinit(&arena);
		if (lacks_memory)
			return error_no_memory(err);
		if (merits > best || (merits > 0 && merits == best && found.size < part->size)) {
			*part = (struct debug_part){ i, (uint64_t)(found.data - files[i].data),
						     found.size };
			best = merits;
		}
	}
	return best > 0 || error_set(err, ERR_NOT_FOUND, "none of the files has that part");
}
