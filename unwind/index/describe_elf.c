#include "unwind/index/describe.h"
#include "unwind/objects/dynamic.h"
#include "unwind/objects/embedded.h"
#include "unwind/objects/identity.h"
#include "unwind/symbols/dwarf.h"
#include "unwind/symbols/elf_symbols.h"
#include "unwind/tables/tables.h"

bool describe_elf(struct bytes file, struct arena *arena, struct object_summary *summary,
		  struct error *err)
{
	struct object object;
	if (!object_read(&object, file, arena, err))
		return false;
	if (object.type == ET_REL)
		return error_set(err, ERR_WRONG_KIND,
				 "this looks like an ELF object that has not been linked, not an "
				 "ELF executable, library or debug file");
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
	if (soname)
		summary_add_key(summary, key_for_name(arena, soname));
	if (object.entry)
		summary_add_key(summary, key_for_entry(arena, object.entry - object.base -
								      object.segments_offset));
	return true;
}

bool inspect_elf(struct bytes file, struct arena *arena, struct object_summary *summary,
		 struct error *err)
{
	(void)summary;
	return object_read(&(struct object){ 0 }, file, arena, err);
}
