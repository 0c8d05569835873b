#include "unwind/probe/jit_list.h"

#include "unwind/probe/dyn_entry.h"
#include "unwind/probe/gdb_entry.h"

#define GDB_VERSION 1
#define GDB_LAST_ACTION 2
#define LIBUNWIND_LAST_VERSION 1 // registering leaves it at 0
#define ENTRIES_SAMPLED 8	 // the first may be half made, or half gone
#define MAX_GENERATION (1 << 28) // more is likelier a pointer
#define NULL_PAGES (4 * KIB)

bool jit_list_next(const struct probe *probe, struct jit_list *list, uint64_t *entry)
{
	if (list->next == 0 || list->fault)
		return false;
	*entry = list->next;
	struct cursor c = probe_cursor(probe, *entry, probe->word_size);
	list->next = probe_word(probe, &c);
	list->fault = c.failed			       ? JIT_LIST_BROKEN
		      : *entry == list->milestone      ? JIT_LIST_CYCLIC
		      : list->count == MAX_JIT_ENTRIES ? JIT_LIST_TOO_LONG
						       : JIT_LIST_SOUND;
	// Brent's method: a cycle comes back to the milestone once those lie far enough apart.
	if (__builtin_popcount(++list->count) == 1)
		list->milestone = *entry;
	return !list->fault;
}

static uint64_t word_at(const struct probe *probe, uint64_t address)
{
	struct cursor c = probe_cursor(probe, address, probe->word_size);
	return probe_word(probe, &c);
}

// Entries of both kinds start with the links to the next and to the previous.
static bool is_linked_back(const struct probe *probe, uint64_t entry)
{
	uint64_t previous = word_at(probe, entry + probe->word_size);
	return previous == 0 || word_at(probe, previous) == entry;
}

// An ELF header alone proves little: the loader and the auxiliary vector point at modules' own.
static bool is_gdb_entry(const struct jit_search *search, uint64_t address)
{
	const struct probe *probe = search->probe;
	struct gdb_entry entry;
	if (!gdb_entry_find_image(probe, address, &entry))
		return false;
	bool is_made = !search->locate(probe->context, entry.image).is_in_module;
	bool is_sized = gdb_entry_read(probe, address, &entry);
	return is_made + is_sized + is_linked_back(probe, address) >= 2;
}

// With no magic number to go by, all must fit but for one thing, which may be the damage.
static bool is_dyn_entry(const struct jit_search *search, uint64_t address)
{
	const struct probe *probe = search->probe;
	struct dyn_entry entry;
	if (!is_linked_back(probe, address) || !dyn_entry_read(probe, address, &entry))
		return false;
	struct whereabouts code = search->locate(probe->context, entry.code.start);
	if (entry.code.end > code.code_end)
		return false;
	// A core holds no constants, and that may be all that an entry points to.
	bool is_named = entry.name.size > 0 ||
			(!code.is_in_module &&
			 search->locate(probe->context, entry.name_address).is_in_module);
	bool has_rules = entry.is_sound && (entry.regions || entry.pairs);
	uint64_t next = word_at(probe, address);
	bool is_linked = next == 0 || word_at(probe, next + probe->word_size) == address;
	return is_named + has_rules + is_linked >= 2;
}

static bool leads_to_entries(struct jit_search *search, enum jit_interface interface,
			     uint64_t first, struct jit_list *list)
{
	if (first < NULL_PAGES || first % sizeof(uint32_t) != 0 || search->allowance == 0)
		return false;
	search->allowance--;
	struct jit_list sample = *list = (struct jit_list){ interface, .next = first };
	for (uint64_t entry;
	     sample.count < ENTRIES_SAMPLED && jit_list_next(search->probe, &sample, &entry);)
		if (interface == JIT_GDB ? is_gdb_entry(search, entry)
					 : is_dyn_entry(search, entry))
			return true;
	return false;
}

// GDB's:       u32 version, u32 action, the entry that was acted on, the first entry
// libunwind's: u32 version, u32 generation, the first entry
static bool is_head(struct jit_search *search, struct cursor c, struct jit_list *list)
{
	const struct probe *probe = search->probe;
	uint32_t version = cursor_u32(&c), second = cursor_u32(&c);
	uint64_t third = probe_word(probe, &c);
	uint64_t fourth = probe_word(probe, &c);
	if (version == GDB_VERSION && second <= GDB_LAST_ACTION &&
	    leads_to_entries(search, JIT_GDB, fourth, list))
		return true;
	return version <= LIBUNWIND_LAST_VERSION && second > 0 && second < MAX_GENERATION &&
	       leads_to_entries(search, JIT_LIBUNWIND, third, list);
}

bool jit_list_find(struct jit_search *search, struct memory_range *data, struct jit_list *list)
{
	const struct probe *probe = search->probe;
	struct cursor c =
		cursor_at(data->contents, -data->address % probe->word_size, probe->big_endian);
	bool found = false;
	for (; !found && cursor_more(&c); cursor_skip(&c, probe->word_size)) {
		// Nearly all data is pointers and zeros, which this much rules out.
		struct cursor ahead = c;
		uint32_t version = cursor_u32(&ahead), second = cursor_u32(&ahead);
		found = version <= 1 && (version | second) != 0 && is_head(search, c, list);
	}
	size_t done = c.failed ? data->contents.size : c.pos;
	*data = (struct memory_range){ data->address + done, bytes_from(data->contents, done) };
	return found;
}
