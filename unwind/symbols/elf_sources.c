#include "unwind/symbols/elf_sources.h"

#include "unwind/symbols/dwarf_source.h"
#include "unwind/symbols/go_table.h"

static const struct object *richest_in_dwarf(const struct module_objects *module)
{
	const struct object *best = NULL;
	for (const struct object *o = module->own; o < module->own + module->own_count; o++)
		if (has_dwarf(o) &&
		    (!best || object_section(o, ".debug_info")->stored.size >
				      object_section(best, ".debug_info")->stored.size))
			best = o;
	return best;
}

static bool read_go_table(struct elf_sources *sources, const struct module_objects *module,
			  struct code_range code, struct warnings *warnings)
{
	struct go_table table;
	if (module->own_count == 0 || !go_table_find(&table, module->own))
		return true;
	if (!(sources->maps = calloc(1, sizeof *sources->maps)))
		return false;
	sources->map_count = 1;
	go_table_read(&table, code, sources->maps);
	if (sources->maps->damaged)
		warn(warnings, ".gopclntab is damaged, and was read in part");
	return !source_map_lacked_memory(sources->maps);
}

bool elf_sources_read(struct elf_sources *sources, const struct module_objects *module,
		      struct code_range code, unsigned threads, struct warnings *warnings)
{
	const struct object *object = richest_in_dwarf(module);
	if (!object)
		return read_go_table(sources, module, code, warnings);
	struct dwarf *dwarf = &sources->dwarf.own;
	if (!dwarf_module_open(&sources->dwarf, object, module->companions, module->companion_count,
			       code, threads, warnings) ||
	    !(sources->maps = calloc(dwarf->units.count + 1, sizeof *sources->maps)))
		return false;
	sources->map_count = dwarf->units.count;
	dwarf_read_sources(dwarf, threads, sources->maps);
	size_t damaged = 0;
	for (size_t i = 0; i < sources->map_count; i++) {
		damaged += sources->maps[i].damaged;
		if (source_map_lacked_memory(&sources->maps[i]))
			return false;
	}
	if (damaged)
		warn(warnings,
		     "the debug information has damaged units (%zu), which were read in part",
		     damaged);
	return true;
}

void elf_sources_deinit(struct elf_sources *sources)
{
	for (size_t i = 0; i < sources->map_count; i++)
		source_map_deinit(&sources->maps[i]);
	free(sources->maps);
	dwarf_module_close(&sources->dwarf);
}
