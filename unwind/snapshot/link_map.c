// The dynamic linker's list of what it has loaded, read from a core's memory without any binary.
// The process may have overwritten any of it.
#include "unwind/snapshot/core.h"

#include "unwind/objects/dynamic.h"

#define MAX_LINKS 8192
#define MAX_NAMESPACES 16
#define LOADER_REACH (16 * MIB) // how far above its base the loader's data may lie

// The words of struct r_debug and struct link_map, as <link.h> lays them out.
enum {
	DEBUG_VERSION,
	DEBUG_MAP,
	DEBUG_BREAKPOINT,
	DEBUG_STATE,
	DEBUG_LOADER,
	DEBUG_NEXT, // from version 2
};
enum {
	LINK_BIAS,
	LINK_NAME,
	LINK_DYNAMIC,
	LINK_NEXT,
	LINK_PREVIOUS,
};

// Yields 0 for what the core does not hold.
static uint64_t read_field(const struct core *core, uint64_t record, uint64_t field, size_t width)
{
	uint64_t value;
	return memory_read(&core->snapshot->memory, &(struct memory_range){ 0 },
			   record + field * core->object.word_size, width, &value)
		       ? value
		       : 0;
}

static uint64_t word_of(const struct core *core, uint64_t record, uint64_t field)
{
	return read_field(core, record, field, core->object.word_size);
}

static uint64_t version_of(const struct core *core, uint64_t debug)
{
	return read_field(core, debug, DEBUG_VERSION, sizeof(uint32_t));
}

static bool is_debug_record(const struct core *core, uint64_t address)
{
	uint64_t version = version_of(core, address), first = word_of(core, address, DEBUG_MAP);
	return (version == 1 || version == 2) && word_of(core, first, LINK_DYNAMIC) != 0 &&
	       word_of(core, first, LINK_PREVIOUS) == 0;
}

// The way that debuggers go, which takes the executable's headers.
static uint64_t find_through_executable(const struct core *core, uint64_t executable)
{
	struct header_facts facts = { 0 };
	module_read_header(core->snapshot, &(struct module){ .start = executable }, &facts);
	uint64_t entries = facts.dynamic, tag;
	for (uint64_t i = 0;
	     entries && i < MAX_DYNAMIC_ENTRIES && (tag = word_of(core, entries, 2 * i)) != DT_NULL;
	     i++) {
		uint64_t value = word_of(core, entries, 2 * i + 1);
		if (tag == DT_DEBUG && is_debug_record(core, value))
			return value;
	}
	return 0;
}

// The record is in the loader's own data, and holds the loader's address.
static uint64_t find_in_loader(const struct core *core, uint64_t loader)
{
	const struct memory *memory = &core->snapshot->memory;
	size_t word = core->object.word_size;
	uint64_t end = add_saturating(loader, LOADER_REACH);
	for (struct memory_range held = memory_from(memory, loader);
	     held.contents.size > 0 && held.address < end;
	     held = memory_from(memory, held.address + held.contents.size)) {
		struct cursor c = cursor_over(bytes_clip(held.contents, 0, end - held.address),
					      memory->big_endian);
		while (cursor_more(&c)) {
			uint64_t record = held.address + c.pos - DEBUG_LOADER * word;
			if (cursor_uint(&c, word) == loader && is_debug_record(core, record))
				return record;
		}
	}
	return 0;
}

// Each link must point back at the one before, which no cycle can.
static void follow(const struct core *core, uint64_t link, link_list *links, size_t *allowance)
{
	struct snapshot *s = core->snapshot;
	for (uint64_t previous = 0; link; previous = link, link = word_of(core, link, LINK_NEXT)) {
		struct link found = { .bias = word_of(core, link, LINK_BIAS),
				      .dynamic = word_of(core, link, LINK_DYNAMIC) };
		if (links->count == MAX_LINKS || word_of(core, link, LINK_PREVIOUS) != previous) {
			warn(s->warnings,
			     "the dynamic linker's list of libraries is damaged or cut short");
			return;
		}
		found.path = snapshot_text(s, memory_at(&s->memory, word_of(core, link, LINK_NAME)),
					   min_u64(*allowance, UNSPOOL_MAX_NAME_SIZE));
		*allowance -= found.path ? strlen(found.path) : 0;
		if (!vector_push(links, found))
			return;
	}
}

void link_map_read(const struct core *core, uint64_t executable, link_list *links)
{
	// A loader that was run as a program has no loader of its own.
	uint64_t debug = find_through_executable(core, executable)
				 ?: find_in_loader(core, core->loader ?: executable);
	size_t allowance = core->snapshot->size; // for names, which links may share
	for (unsigned i = 0; debug && i < MAX_NAMESPACES; i++) {
		follow(core, word_of(core, debug, DEBUG_MAP), links, &allowance);
		debug = version_of(core, debug) == 2 ? word_of(core, debug, DEBUG_NEXT) : 0;
	}
}
