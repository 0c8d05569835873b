#include "unwind/symbols/elf_sources.h"

#include "unwind/symbols/dwarf_source.h"
#include "unwind/symbols/go_source.h"

struct copy {
	const struct object *object;
	uint64_t size; // of its entries
};

static int largest_first(const void *left, const void *right)
{
	const struct copy *a = left, *b = right;
	return COMPARE(b->size, a->size) ?: COMPARE(a->object, b->object);
}

static struct copy *list_copies(const struct module_objects *module, size_t *count,
				struct arena *arena)
{
	struct copy *copies = arena_array(arena, module->own_count, sizeof *copies);
	if (!copies)
		return NULL;
	*count = 0;
	for (const struct object *o = module->own; o < module->own + module->own_count; o++)
		if (has_dwarf(o))
			copies[(*count)++] =
				(struct copy){ o,
					       section_size(o, object_section(o, ".debug_info")) };
	qsort(copies, *count, sizeof *copies, largest_first);
	return copies;
}

// It serves the code that DWARF does not, as where only the C parts of a program have that.
static bool add_go_table(struct elf_sources *sources, const struct module_objects *module,
			 struct code_range code, struct warnings *warnings)
{
	struct go_table table;
	if (!go_table_find_soundest(&table, module->own, module->own_count, warnings->arena)) {
		if (sources->map_count == 0 && module->own_count > 0 && has_go_code(module->own))
			warn(warnings,
			     ".gopclntab is damaged, or from before Go 1.18, and was not read");
		return true;
	}
	struct source_map *maps = reallocarray(sources->maps, sources->map_count + 1, sizeof *maps);
	if (!maps)
		return false;
	sources->maps = maps;
	span_list known = { 0 };
	for (size_t i = 0; i < sources->map_count; i++)
		vector_each(span, &maps[i].located)
			vector_push(&known, *span);
	spans_flatten(&known);

	struct source_map *map = &maps[sources->map_count++];
	*map = (struct source_map){ .arena.failed = known.failed };
	go_source_read(&table, code, &known, map);
	vector_deinit(&known);
	if (map->damaged)
		warn(warnings, ".gopclntab is damaged, and was read in part");
	return !source_map_lacked_memory(map);
}

static bool read_dwarf(struct elf_sources *sources, const struct object *object,
		       const struct module_objects *module, struct code_range code,
		       unsigned threads, struct warnings *warnings)
{
	struct dwarf *dwarf = &sources->dwarf.own;
	if (!dwarf_module_open(&sources->dwarf, object, module, code, threads, warnings) ||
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

static uint64_t count_facts(const struct elf_sources *sources)
{
	uint64_t facts = 0;
	for (size_t i = 0; i < sources->map_count; i++) {
		facts += sources->maps[i].locations.count + sources->maps[i].calls.count;
		vector_each(name, &sources->maps[i].names)
			facts += *name != NULL;
	}
	return facts;
}

// The first copy that gives no warning is kept, or else the one that says the most. So a damaged
// file, or one that lacks a companion, never takes the place of a sound one.
static bool read_best_copy(struct elf_sources *sources, const struct copy *copies, size_t count,
			   const struct module_objects *module, struct code_range code,
			   unsigned threads, struct warnings *warnings)
{
	const struct object *best = copies->object;
	uint64_t most = 0;
	for (size_t i = 0; count > 1 && i < min_u64(count, MAX_COPIES_TRIED); i++) {
		struct warnings trial = { .arena = warnings->arena };
		if (!read_dwarf(sources, copies[i].object, module, code, threads, &trial))
			return false;
		uint64_t facts = count_facts(sources);
		if (trial.count == 0 && facts > 0)
			return true;
		if (facts > most) {
			most = facts;
			best = copies[i].object;
		}
		elf_sources_deinit(sources);
		*sources = (struct elf_sources){ 0 };
	}
	return read_dwarf(sources, best, module, code, threads, warnings);
}

bool elf_sources_read(struct elf_sources *sources, const struct module_objects *module,
		      struct code_range code, unsigned threads, struct warnings *warnings)
{
	size_t count;
	const struct copy *copies = list_copies(module, &count, warnings->arena);
	if (!copies ||
	    (count > 0 && !read_best_copy(sources, copies, count, module, code, threads, warnings)))
		return false;
	return add_go_table(sources, module, code, warnings);
}

void elf_sources_deinit(struct elf_sources *sources)
{
	for (size_t i = 0; i < sources->map_count; i++)
		source_map_deinit(&sources->maps[i]);
	free(sources->maps);
	dwarf_module_close(&sources->dwarf);
}
