// The part of a survey that comes from the process's own memory.
#include "unwind/jit/survey.h"
#include "unwind/probe/dyn_entry.h"
#include "unwind/probe/gdb_entry.h"
#include "unwind/probe/jit_list.h"

#define MAX_SEARCHED_BYTES (256 * MIB)
#define MAX_LIKELY_HEADS 262144
#define MAX_HEADER_BYTES GIB

struct lister {
	struct survey *survey;
	struct claim claim; // of the entry in hand
	size_t list_count, unreadable[JIT_INTERFACE_COUNT];
	uint64_t searched_up_to, searchable_bytes, header_bytes;
	struct jit_search search;
};

static const char *const list_names[JIT_INTERFACE_COUNT] = {
	[JIT_GDB] = "the GDB JIT interface's list of generated code",
	[JIT_LIBUNWIND] = "libunwind's list of generated code",
};

static void add_claim(void *context, struct address_range code)
{
	struct lister *l = context;
	l->claim.code = code;
	atlas_add(&l->survey->registered, l->claim);
}

static void add_entry(struct lister *l, enum jit_interface interface, uint64_t address)
{
	const struct probe *probe = &l->survey->probe;
	l->claim = (struct claim){ .where = address, .age = l->claim.age + 1, .source = interface };
	struct gdb_entry entry;
	struct address_range code;
	if (interface == JIT_GDB)
		l->unreadable[interface] +=
			!gdb_entry_read(probe, address, &entry) ||
			!gdb_entry_visit_code(probe, &entry, &l->header_bytes, add_claim, l);
	else if (dyn_entry_read_range(probe, address, &code))
		add_claim(l, code);
	else
		l->unreadable[interface]++;
}

static void tell_fault(const struct lister *l, enum jit_interface interface, unsigned fault)
{
	static const char *const faults[JIT_LIST_FAULT_COUNT] = {
		[JIT_LIST_BROKEN] = "leads to memory that is missing",
		[JIT_LIST_CYCLIC] = "leads back on itself",
		[JIT_LIST_TOO_LONG] = "goes on past the limit",
	};
	if (fault != JIT_LIST_SOUND && fault < JIT_LIST_FAULT_COUNT)
		warn(l->survey->snapshot->warnings, "%s %s, and was read that far",
		     list_names[interface], faults[fault]);
}

static struct whereabouts locate(const void *survey, uint64_t address)
{
	const struct snapshot *s = ((const struct survey *)survey)->snapshot;
	const struct address_range *code = snapshot_executable_at(s, address);
	uint64_t otherwise = s->executable.count > 0 ? 0 : UINT64_MAX;
	return (struct whereabouts){ code ? code->end : otherwise,
				     snapshot_module_at(s, address) != NULL };
}

static void search(struct lister *l, struct memory_range data)
{
	const struct probe *probe = &l->survey->probe;
	data.contents = bytes_clip(data.contents, 0, l->searchable_bytes);
	l->searchable_bytes -= data.contents.size;
	for (struct jit_list list;
	     l->list_count < MAX_JIT_LISTS && jit_list_find(&l->search, &data, &list);
	     l->list_count++) {
		for (uint64_t entry; jit_list_next(probe, &list, &entry);)
			add_entry(l, list.interface, entry);
		tell_fault(l, list.interface, list.fault);
	}
}

// A module's .bss may be a mapping of no file, right after those of its own.
static void search_module(struct lister *l, const struct module *module)
{
	const struct snapshot *s = l->survey->snapshot;
	// Where a core lists no files, a module is known to reach only as far as its code.
	uint64_t end = add_saturating(module->end, module->is_unlisted ? JIT_SEARCH_REACH : 0);
	for (uint64_t at = max_u64(module->start, l->searched_up_to); at <= end;) {
		struct memory_range data = memory_from(&s->memory, at);
		size_t size = data.contents.size;
		if (size == 0 || data.address > end)
			return;
		l->searched_up_to = at = data.address + size;
		if (snapshot_is_executable(s, data.address))
			continue;
		size_t head = size > 2 * JIT_SEARCH_REACH ? JIT_SEARCH_REACH : size;
		size_t tail = size > 2 * JIT_SEARCH_REACH ? size - JIT_SEARCH_REACH : size;
		search(l,
		       (struct memory_range){ data.address, bytes_clip(data.contents, 0, head) });
		search(l, (struct memory_range){ data.address + tail,
						 bytes_from(data.contents, tail) });
	}
}

static void read_listed_entries(struct lister *l, struct cursor c)
{
	for (size_t count = 0; cursor_more(&c) && count < MAX_JIT_ENTRIES; count++) {
		uint64_t address = cursor_u64(&c);
		uint32_t interface = cursor_u32(&c), fault = cursor_u32(&c);
		if (c.failed || interface >= JIT_INTERFACE_COUNT)
			continue;
		if (address)
			add_entry(l, interface, address);
		tell_fault(l, interface, fault);
	}
}

void survey_lists(struct survey *survey)
{
	const struct snapshot *s = survey->snapshot;
	struct lister l = {
		.survey = survey,
		.searchable_bytes = MAX_SEARCHED_BYTES,
		.search = { &survey->probe, locate, MAX_LIKELY_HEADS },
		// Entries may share their bytes, so the work is tied to the snapshot's size.
		.header_bytes = min_u64(4 * (uint64_t)s->size, MAX_HEADER_BYTES)
	};
	if (s->jit_entries.size > 0)
		read_listed_entries(&l, cursor_over(s->jit_entries, s->memory.big_endian));
	else if (s->system == SYSTEM_LINUX)
		vector_each(module, &s->modules)
			search_module(&l, module);
	for (size_t i = 0; i < JIT_INTERFACE_COUNT; i++)
		if (l.unreadable[i] > 0)
			warn(s->warnings,
			     "%s has entries that are damaged or missing, which were passed over",
			     list_names[i]);
}
