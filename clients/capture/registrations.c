#include "clients/capture/registrations.h"

#include "unwind/probe/dyn_entry.h"
#include "unwind/probe/gdb_entry.h"
#include "unwind/probe/jit_list.h"
#include "unwind/probe/jit_streams.h"

#include <sys/mman.h>

#define CHUNK_SIZE (64 * KIB)
#define VIEW_ROOM (16 * MIB)
#define MAX_SEARCHED_BYTES (64 * MIB)
#define MAX_LIKELY_HEADS 65536
#define MAX_HEADER_BYTES (256 * MIB)
#define MAX_KEPT_BYTES (64 * MIB)

// Only as much of it as is used is ever touched.
struct chooser {
	struct output *out;
	struct memory_list *memory;
	const struct address_space *space;
	const struct sightings *seen;
	struct probe probe;
	struct jit_search search;
	bool keeps_views; // in the dump
	bool is_sighted;
	size_t list_count, viewed;
	uint64_t searchable_bytes, header_bytes, keepable_bytes;
	uint8_t chunk[CHUNK_SIZE + JIT_HEAD_SIZE];
	uint8_t views[VIEW_ROOM];
};

static void keep(struct chooser *c, uint64_t address, uint64_t size)
{
	if (size > c->keepable_bytes)
		return;
	c->keepable_bytes -= size;
	memory_list_want(c->memory, (struct range){ address, address + size });
}

// A list that was overwritten may point anywhere, and to read a device's memory can have effects.
static size_t read_memory(const struct chooser *c, uint64_t address, void *into, size_t size)
{
	const struct mapping *home = mapping_at(c->space, address);
	if (!home || !home->readable || mapping_is_device(home))
		return 0;
	return c->space->memory.read(c->space->memory.context, address, into, size);
}

static struct memory_range view_process(const void *context, uint64_t address, size_t size)
{
	struct chooser *c = (struct chooser *)context;
	uint8_t *place = c->views + c->viewed;
	size = read_memory(c, address, place, min_u64(size, VIEW_ROOM - c->viewed));
	c->viewed += size;
	if (c->keeps_views)
		keep(c, address, size);
	return (struct memory_range){ address, { place, size } };
}

static struct whereabouts locate(const void *chooser, uint64_t address)
{
	const struct mapping *home = mapping_at(((const struct chooser *)chooser)->space, address);
	return (struct whereabouts){ home && home->executable ? home->range.end : 0,
				     home && home->in_module };
}

static void note_code(void *context, struct address_range code)
{
	struct chooser *c = context;
	c->is_sighted |= sightings_fall_in(c->seen, code);
}

// These two return whether the entry belongs in the dump.

static bool choose_gdb_entry(struct chooser *c, uint64_t address, bool *is_damaged)
{
	struct gdb_entry entry;
	c->is_sighted = false;
	*is_damaged = !gdb_entry_read(&c->probe, address, &entry) ||
		      !gdb_entry_visit_code(&c->probe, &entry, &c->header_bytes, note_code, c);
	if (!c->is_sighted)
		return false;
	c->keeps_views = true;
	gdb_entry_read(&c->probe, address, &entry);
	keep(c, entry.image, entry.size);
	return true;
}

static void keep_functions(struct chooser *c, const struct dyn_entry *entry)
{
	const struct sightings *seen = c->seen;
	struct dyn_function function = { 0 };
	for (size_t i = sightings_find(seen, entry->code);
	     i < seen->count && seen->addresses[i] <= entry->code.end; i++) {
		// A return address is looked up a little lower, and may have a mode bit.
		for (uint64_t at = seen->addresses[i] - 2; at <= seen->addresses[i]; at++) {
			c->viewed = 0;
			if (at >= function.code.end)
				dyn_function_at(&c->probe, entry, at, &function);
		}
	}
}

static bool choose_dyn_entry(struct chooser *c, uint64_t address, bool *is_damaged)
{
	struct dyn_entry entry;
	*is_damaged = !dyn_entry_read_range(&c->probe, address, &entry.code);
	if (*is_damaged || !sightings_fall_in(c->seen, entry.code))
		return false;
	c->keeps_views = true;
	if (!dyn_entry_read(&c->probe, address, &entry))
		return false;
	if (entry.is_sound && dyn_entry_has_functions(&entry))
		keep_functions(c, &entry);
	uint64_t allowance = MAX_DYN_OPERATIONS;
	struct dyn_region region = { .next = entry.regions };
	while (region.next && dyn_region_read(&c->probe, region.next, &allowance, &region))
		continue;
	// With no rules of its own, it will be traced.
	if (!entry.regions && !entry.pairs &&
	    entry.code.end - entry.code.start <= MAX_TRACED_FUNCTION_SIZE)
		keep(c, entry.code.start, entry.code.end - entry.code.start);
	return true;
}

static void write_entry(struct chooser *c, uint64_t address, const struct jit_list *list)
{
	output_record(c->out, &(struct md_jit_entry){ address, list->interface, list->fault },
		      MD_JIT_ENTRY_SHAPE);
}

static void choose_entries(struct chooser *c, struct jit_list *list)
{
	bool has_damage = false;
	for (uint64_t entry; c->viewed = 0, jit_list_next(&c->probe, list, &entry);) {
		bool is_damaged, is_chosen = (list->interface == JIT_GDB
						      ? choose_gdb_entry
						      : choose_dyn_entry)(c, entry, &is_damaged);
		c->keeps_views = false;
		// One that is damaged is listed without its memory, so that the report tells of it.
		if (is_chosen || (is_damaged && !has_damage))
			write_entry(c, entry, list);
		has_damage |= is_damaged;
	}
	write_entry(c, 0, list);
}

static void search_chunk(struct chooser *c, uint64_t address, size_t size)
{
	struct memory_range data = {
		address, { c->chunk, read_memory(c, address, c->chunk, size + JIT_HEAD_SIZE) }
	};
	c->viewed = 0;
	// A head that starts in the overlap is the next chunk's.
	for (struct jit_list list;
	     c->list_count < MAX_JIT_LISTS && jit_list_find(&c->search, &data, &list) &&
	     data.address <= address + size;
	     c->list_count++)
		choose_entries(c, &list);
}

static void search_mapping(struct chooser *c, struct range data)
{
	for (uint64_t at = data.start; at < data.end && c->searchable_bytes > 0; at += CHUNK_SIZE) {
		if (at - data.start == JIT_SEARCH_REACH)
			at = max_u64(at, data.end - JIT_SEARCH_REACH);
		size_t size = min_u64(CHUNK_SIZE, data.end - at);
		c->searchable_bytes -= min_u64(size, c->searchable_bytes);
		search_chunk(c, at, size);
	}
}

struct md_location registrations_write(struct output *out, struct memory_list *memory,
				       const struct address_space *space,
				       const struct sightings *seen)
{
	struct chooser *c = mmap(NULL, sizeof *c, PROT_READ | PROT_WRITE,
				 MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
	if (c == MAP_FAILED)
		return (struct md_location){ 0 };
	c->out = out;
	c->memory = memory;
	c->space = space;
	c->seen = seen;
	c->probe = (struct probe){ view_process, c, space->cpu->layout->word_size,
				   space->cpu->big_endian };
	c->searchable_bytes = MAX_SEARCHED_BYTES;
	c->search = (struct jit_search){ &c->probe, locate, MAX_LIKELY_HEADS };
	c->header_bytes = MAX_HEADER_BYTES;
	c->keepable_bytes = MAX_KEPT_BYTES;
	uint32_t start = output_begin(out);
	for (size_t i = 0; i < space->mapping_count; i++)
		if (space->mappings[i].in_module && space->mappings[i].writable)
			search_mapping(c, space->mappings[i].range);
	munmap(c, sizeof *c);
	return output_since(out, start);
}
