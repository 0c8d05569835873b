// Compiling an ELF image that was registered through the GDB JIT interface.
#include "unwind/jit/relocate.h"
#include "unwind/jit/workshop.h"
#include "unwind/objects/embedded.h"
#include "unwind/symbols/elf_sources.h"
#include "unwind/tables/tables.h"

static void widen(void *context, struct address_range code)
{
	struct address_range *hull = context;
	hull->start = min_u64(hull->start, code.start);
	hull->end = max_u64(hull->end, code.end);
}

// Relocations may write anywhere in the image, and so must not reach the names of its sections.
static bool read_placed_object(struct workshop *w, struct bytes image, struct object *object)
{
	struct error err;
	if (!object_read(object, image, &w->scratch, &err) ||
	    !arch_is_same_cpu(object->arch, w->table.arch)) {
		warn(&w->warnings, "an ELF image is damaged, or of another CPU");
		return false;
	}
	uint8_t *copy =
		object->type == ET_REL ? arena_copy(&w->scratch, image.data, image.size) : NULL;
	for (size_t i = 0; copy && i < object->section_count; i++) {
		struct bytes *stored = &object->sections[i].stored;
		stored->data = stored->size ? copy + (stored->data - image.data) : NULL;
	}
	if (copy && object_relocate(object, copy, w->table.code.end) > 0)
		warn(&w->warnings,
		     "an ELF image's unwind table has relocations that are not known");
	return !w->scratch.failed;
}

static void mark_generated(struct object *object)
{
	object->is_generated = true;
	object_drop_packed_sections(object);
	for (size_t i = 0; i < object->section_count; i++)
		if (strcmp(object->sections[i].name, ".text") == 0)
			object->generated_text = &object->sections[i];
}

// ART packs its older methods in this way.
static bool read_embedded_object(struct workshop *w, struct object objects[2])
{
	struct error err;
	if (!has_embedded_object(objects))
		return false;
	size_t held = w->scratch.held;
	bool ok = embedded_object_read(&objects[1], objects, &w->scratch, &err);
	if (!ok)
		warn(&w->warnings, "%s", err.message);
	// One that fails may have been unpacked as far as the limit.
	return workshop_spend(w, ok ? w->scratch.held - held : MAX_JIT_IMAGE_SIZE) && ok;
}

// To compile a static function by itself, LLVM exports it as __orc_lcl.NAME.NUMBER.
static void restore_local_names(struct workshop *w)
{
	static const char prefix[] = "__orc_lcl.";
	vector_each(symbol, &w->symbols) {
		if (strncmp(symbol->name, prefix, strlen(prefix)) != 0)
			continue;
		const char *name = symbol->name + strlen(prefix);
		size_t size = strnlen(name, UNSPOOL_MAX_NAME_SIZE);
		const char *dot = memrchr(name, '.', size);
		if (dot && workshop_spend(w, size))
			symbol->name =
				arena_string(&w->scratch, (struct bytes){ (const uint8_t *)name,
									  (size_t)(dot - name) });
	}
}

void compile_image(struct workshop *w, const struct gdb_entry *entry)
{
	struct address_range hull = { UINT64_MAX, 0 };
	if (!workshop_spend(w, entry->size))
		return;
	struct bytes image = probe_peek(w->probe, entry->image, (size_t)entry->size);
	if (image.size < entry->size) {
		warn(&w->warnings, "the snapshot lacks part of an ELF image");
		return;
	}
	gdb_entry_visit_code(w->probe, entry, &(uint64_t){ 4 * entry->size }, widen, &hull);
	struct object objects[2];
	if (hull.start >= hull.end)
		return;
	workshop_place(w, hull, 0);
	if (!read_placed_object(w, image, objects))
		return;
	mark_generated(objects);
	size_t count = 1 + read_embedded_object(w, objects);

	elf_symbols_read(&w->symbols, objects, count, w->table.code);
	restore_local_names(w);
	struct elf_sources sources = { 0 };
	struct module_objects module = { objects, count, .symbols = &w->symbols };
	bool ok = elf_sources_read(&sources, &module, w->table.code, 1, &w->warnings) &&
		  tables_compile(&w->table, objects, count,
				 1u << SOURCE_EH_FRAME | 1u << SOURCE_DEBUG_FRAME);
	rule_table_settle(&w->table);
	struct generated_code code = { &w->table,    objects->big_endian, &w->symbols,
				       sources.maps, sources.map_count,	  image.size };
	w->scratch.failed |= !ok || !index_build_generated(&code, &w->index);
	elf_sources_deinit(&sources);
}
