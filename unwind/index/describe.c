// What a symbol file is and offers, from its headers alone.
#include "unwind/include/unspool.h"
#include "unwind/objects/dynamic.h"
#include "unwind/objects/embedded.h"
#include "unwind/objects/identity.h"
#include "unwind/symbols/dwarf.h"
#include "unwind/symbols/elf_symbols.h"
#include "unwind/tables/tables.h"

static void add_key(struct object_summary *summary, const char *key)
{
	for (size_t i = 0; i < summary->key_count; i++)
		if (strcmp(summary->keys[i], key) == 0)
			return;
	summary->keys[summary->key_count++] = key;
}

bool unspool_describe(struct bytes file, const char *name, struct arena *arena,
		      struct object_summary *summary, struct error *err)
{
	struct file_type type = unspool_file_type(file);
	if (type.kind == FILE_MINIDUMP || type.kind == FILE_CORE)
		return error_set(err, ERR_WRONG_KIND,
				 "this looks like %s, which is a crash and not a symbol file",
				 type.description);
	if (type.kind != FILE_ELF)
		return error_set(err, ERR_WRONG_KIND,
				 "this looks like %s, not an ELF executable, library or debug file",
				 type.description);
	struct object object;
	if (!object_read(&object, file, arena, err))
		return false;
	if (object.end == 0)
		return error_set(
			err, object.truncated ? ERR_TRUNCATED : ERR_MALFORMED,
			"this ELF file has no segments to load; check that it was copied whole");

	struct identity identity = identity_of_object(&object, arena);
	*summary = (struct object_summary){
		.code_id = identity.code_id,
		.debug_id = identity.debug_id,
		.arch = object.arch ? object.arch->name : "unknown",
		.has_unwind_tables = has_unwind_tables(&object),
		.has_names = has_symbol_table(&object) || has_dwarf(&object) ||
			     has_embedded_object(&object),
		.has_lines = has_dwarf(&object),
	};
	const char *soname = dynamic_of(&object).soname; // reporters name a library by this
	if (identity.debug_id)
		add_key(summary, key_for_id(arena, identity.debug_id));
	if (name && *name)
		add_key(summary, key_for_name(arena, name));
	if (soname)
		add_key(summary, key_for_name(arena, soname));
	if (object.entry)
		add_key(summary,
			key_for_entry(arena, object.entry - object.base - object.segments_offset));
	return !arena->failed || error_no_memory(err);
}
