#include "base/text.h"
#include "unwind/index/describe.h"
#include "unwind/objects/companion.h"
#include "unwind/objects/dynamic.h"
#include "unwind/objects/embedded.h"
#include "unwind/objects/go_table.h"
#include "unwind/objects/identity.h"
#include "unwind/symbols/dwarf_survey.h"
#include "unwind/symbols/elf_symbols.h"
#include "unwind/tables/tables.h"

#include <inttypes.h>
#include <libdeflate.h>

// unspool_inspect may add one more.
#define MAX_LINKS (UNSPOOL_MAX_LINKS - 1)

typedef VECTOR(struct symbol_link) link_list;

static bool refuse(const struct object *object, struct error *err)
{
	if (object->type == ET_REL && object->truncated)
		return error_set(err, ERR_TRUNCATED,
				 "this ELF file is cut short; check that it was copied whole");
	if (object->type == ET_REL)
		return error_set(err, ERR_WRONG_KIND,
				 "this looks like an ELF object that has not been linked, not an "
				 "ELF executable, library or debug file");
	return error_set(err, object->truncated ? ERR_TRUNCATED : ERR_MALFORMED,
			 "this ELF file has no segments to load; check that it was copied whole");
}

static void describe_module(const struct object *object, struct arena *arena,
			    struct object_summary *summary)
{
	struct identity identity = identity_of_object(object, arena);
	summary->code_id = identity.code_id;
	summary->debug_id = identity.debug_id;
	summary->has_unwind_tables = has_unwind_tables(object);
	summary->has_names = has_symbol_table(object) || has_embedded_object(object);
	summary->has_lines = has_dwarf(object);
	const char *soname = dynamic_of(object).soname; // reporters name a library by this
	if (soname)
		summary_add_key(summary, key_for_name(arena, soname));
	if (object->entry)
		summary_add_key(summary, key_for_entry(arena, object->entry - object->base -
								      object->segments_offset));
}

bool describe_elf(struct bytes file, struct arena *arena, struct object_summary *summary,
		  struct error *err)
{
	struct object object;
	if (!object_read(&object, file, arena, err))
		return false;
	summary->form = form_of_object(&object);
	summary->arch = object.arch ? object.arch->name : "unknown";
	if (form_is_companion(summary->form))
		return true;
	if (object.type == ET_REL || object.end == 0)
		return refuse(&object, err);
	describe_module(&object, arena, summary);
	return true;
}

static void add_supplement(link_list *links, struct supplement_link link, struct arena *arena)
{
	if (link.id.size == 0)
		return;
	const char *path = link.path ? arena_printf(arena, "%.4095s", link.path) : NULL;
	vector_push(links, (struct symbol_link){
				   arena_printf(arena, "dwz:%s", text_hex(arena, link.id)), path });
}

static void add_checksum(link_list *links, struct debug_link link, struct arena *arena)
{
	const char *path = link.name ? arena_printf(arena, "%.4095s", link.name) : NULL;
	vector_push(links,
		    (struct symbol_link){ arena_printf(arena, "crc:%08" PRIx32, link.crc), path });
}

static void add_splits(link_list *links, const struct dwarf_survey *survey, struct arena *arena)
{
	for (size_t i = 0; i < survey->split_count && links->count < MAX_LINKS; i++)
		vector_push(links, (struct symbol_link){ arena_printf(arena, "dwo:%016" PRIx64,
								      survey->splits[i].id),
							 survey->splits[i].path });
}

// With no build id, all that ties a binary to its debug file is a checksum of the latter.
static void link_by_checksum(const struct object *object, link_list *needs, link_list *offers,
			     struct arena *arena)
{
	struct debug_link link = debug_link_of(object);
	if (link.name)
		add_checksum(needs, link, arena);
	if (has_symbol_table(object) || has_dwarf(object)) {
		uint32_t crc = libdeflate_crc32(0, object->file.data, object->file.size);
		add_checksum(offers, (struct debug_link){ .crc = crc }, arena);
	}
}

// Releases the list.
static struct symbol_links keep_links(link_list *links, struct arena *arena)
{
	struct symbol_links kept = { 0 };
	if (links->count > 0)
		kept.items = arena_copy(arena, links->items, links->count * sizeof *links->items);
	kept.count = kept.items ? links->count : 0;
	arena->failed |= links->failed;
	vector_deinit(links);
	return kept;
}

bool inspect_elf(struct bytes file, struct arena *arena, struct object_summary *summary,
		 struct error *err)
{
	struct object object;
	if (!object_read(&object, file, arena, err))
		return false;
	struct dwarf_survey survey = { 0 };
	if (summary->form != FORM_ELF || has_dwarf(&object))
		survey = dwarf_survey(&object, arena);
	summary->has_names |= survey.has_functions || summary->form == FORM_DWZ;
	summary->has_inlines |= survey.has_inlines;
	if (go_table_find(&(struct go_table){ 0 }, &object, arena))
		summary->has_names = summary->has_lines = summary->has_inlines = true;

	link_list needs = { 0 }, offers = { 0 };
	if (summary->form == FORM_DWZ) {
		struct supplement_link self = { .id = supplement_id(&object, arena) };
		add_supplement(&offers, self, arena);
	} else if (form_is_companion(summary->form)) {
		add_splits(&offers, &survey, arena);
	} else {
		if (!summary->code_id)
			link_by_checksum(&object, &needs, &offers, arena);
		if (has_dwarf(&object)) // stripping may leave the link behind
			add_supplement(&needs, supplement_needed_by(&object, arena), arena);
		add_splits(&needs, &survey, arena);
	}
	summary->needs = keep_links(&needs, arena);
	summary->offers = keep_links(&offers, arena);
	if (form_is_companion(summary->form) && summary->offers.count == 0 && !arena->failed)
		return error_set(err, ERR_MALFORMED,
				 "this looks like a .dwo, a .dwp or a dwz common file, but the ids "
				 "that binaries know it by are damaged; make it again");
	return true;
}
