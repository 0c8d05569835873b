// The modules of a core that does not list its files, as qemu and kernels before 3.7 write them.
// There are three witnesses: the ELF headers that it kept, the dynamic linker's list, and the
// auxiliary vector.
#include "unwind/snapshot/core.h"

#define UNNAMED_LOADER "ld.so"
#define MAX_CODE_PIECES 64
#define LARGEST_GUESS (256 * MIB)

struct search {
	const struct core *core;
	struct snapshot *snapshot;
	VECTOR(struct address_range) regions; // every segment, held or not; sorted
	VECTOR(struct module) headless;
};

static void list_regions(struct search *search)
{
	const struct object *object = &search->core->object;
	for (const struct segment *s = object->segments;
	     s && s < object->segments + object->segment_count; s++)
		if (s->type == PT_LOAD && search->regions.count < MAX_MAPPINGS)
			vector_push(
				&search->regions,
				(struct address_range){
					s->address, add_saturating(s->address, s->memory_size) });
	vector_sort(&search->regions, ranges_by_start);
}

// The first range that ends above the address, or `count`.
static size_t first_past(const struct address_range *ranges, size_t count, uint64_t address)
{
	size_t low = 0;
	while (low < count) {
		size_t middle = low + (count - low) / 2;
		if (ranges[middle].end <= address)
			low = middle + 1;
		else
			count = middle;
	}
	return low;
}

// The region that holds the address, or else the next one up.
static struct address_range region_from(const struct search *search, uint64_t address)
{
	size_t i = first_past(search->regions.items, search->regions.count, address);
	return i < search->regions.count ? search->regions.items[i]
					 : (struct address_range){ UINT64_MAX, UINT64_MAX };
}

static void add_modules_with_headers(const struct search *search)
{
	struct snapshot *s = search->snapshot;
	uint64_t covered = 0;
	vector_each(region, &search->regions) {
		struct module module = { .start = region->start, .is_unlisted = true };
		struct header_facts facts;
		if (region->start < covered || region->start == search->core->vdso ||
		    !module_read_header(s, &module, &facts))
			continue;
		// A header also shows in a file that is mapped as data, and in the data of a small
		// one.
		if (region_from(search, facts.code).start <= facts.code &&
		    !snapshot_is_executable(s, facts.code))
			continue;
		covered = module.end;
		if (!snapshot_add_module(s, module))
			return;
	}
}

// A module reaches at least over its code and over one address that is known to be in it.
static void measure(const struct search *search, struct module *module, uint64_t within)
{
	const struct snapshot *s = search->snapshot;
	struct address_range last = region_from(search, max_u64(within, module->start));
	if (last.start > max_u64(within, module->start)) {
		module->end = min_u64(last.start, add_saturating(module->start, LARGEST_GUESS));
		module->end_is_a_guess = true;
		return;
	}
	module->end = last.end;
	// Code that was patched or protected comes in several pieces.
	size_t first = first_past(s->executable.items, s->executable.count, module->start);
	for (size_t i = first; i < min_u64(s->executable.count, first + MAX_CODE_PIECES); i++) {
		const struct address_range *code = &s->executable.items[i];
		if (code->start > module->end || (i > first && code->start != code[-1].end))
			break;
		module->end = max_u64(module->end, code->end);
	}
}

// The module that holds `within`: one whose header was found, or else a new one from `start`. It
// lasts until the next call. NULL for want of memory.
static struct module *module_for(struct search *search, uint64_t start, uint64_t within)
{
	struct module *known = snapshot_module_at(search->snapshot, within);
	if (known)
		return known;
	struct module module = { .start = start, .is_unlisted = true };
	if (!module_read_header(search->snapshot, &module, NULL))
		measure(search, &module, within);
	return vector_push(&search->headless, module) ? vector_last(&search->headless) : NULL;
}

static void add_executable(struct search *search, uint64_t start)
{
	const struct core *core = search->core;
	struct snapshot *s = search->snapshot;
	struct module *module = module_for(search, start, core->entry);
	if (!module)
		return;
	module->path = snapshot_text(s, memory_at(&s->memory, core->executable_name),
				     UNSPOOL_MAX_NAME_SIZE)
			       ?: core->command ?: "";
	module->entry = core->entry;
	module->program_headers = core->program_headers;
}

// A library is linked to load at 0, unless it was prelinked. Then it starts with its code.
static uint64_t start_of(const struct search *search, const struct link *link)
{
	const struct snapshot *s = search->snapshot;
	if (link->bias != 0 && link->bias <= link->dynamic)
		return link->bias;
	size_t code = first_past(s->executable.items, s->executable.count, link->dynamic);
	if (snapshot_is_executable(s, link->dynamic))
		return s->executable.items[code].start;
	return code > 0 ? s->executable.items[code - 1].start : link->dynamic;
}

static void add_library(struct search *search, uint64_t start, const struct link *link)
{
	struct module *module = module_for(search, start, link->dynamic ?: start);
	if (!module || (module->path && *module->path))
		return;
	module->path = link->path ?: UNNAMED_LOADER;
	module->lacks_name = !link->path;
	module->dynamic = link->dynamic;
}

static void add_libraries(struct search *search, uint64_t executable)
{
	const struct core *core = search->core;
	link_list links = { 0 };
	link_map_read(core, executable, &links);
	struct link loader = { 0 };
	// The executable has no name here, and the loader's may be in a page that was left out.
	vector_each(link, &links) {
		if (core->loader && link->bias == core->loader)
			loader = *link;
		else if (link->path && link->dynamic)
			add_library(search, start_of(search, link), link);
	}
	if (core->loader)
		add_library(search, core->loader, &loader);
	if (core->loader && links.count == 0)
		warn(search->snapshot->warnings, "the core does not list its files or hold the "
						 "dynamic linker's list of them, so "
						 "libraries may be missing");
	search->snapshot->arena->failed |= links.failed;
	vector_deinit(&links);
}

void core_find_unlisted_modules(const struct core *core)
{
	struct snapshot *s = core->snapshot;
	struct search search = { .core = core, .snapshot = s };
	list_regions(&search);
	add_modules_with_headers(&search);
	snapshot_settle_modules(s);

	uint64_t executable = core->program_headers & ~(SMALLEST_PAGE - 1);
	if (core->program_headers) {
		add_executable(&search, executable);
		add_libraries(&search, executable);
	}
	vector_each(module, &search.headless)
		snapshot_add_module(s, *module);
	s->arena->failed |= search.regions.failed || search.headless.failed;
	vector_deinit(&search.regions);
	vector_deinit(&search.headless);
}
