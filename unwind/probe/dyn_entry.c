#include "unwind/probe/dyn_entry.h"

#define MAX_NAME_SIZE KIB
#define MAX_CODE_SIZE UINT32_MAX
#define MAX_TABLE_SIZE (64 * MIB)
#define MAX_FRAME_ENTRY_SIZE MIB
#define MAX_ENTRY_WORDS 13

static bool read_head(const struct probe *probe, struct cursor *c, struct dyn_entry *entry)
{
	cursor_skip(c, 2 * (uint64_t)probe->word_size); // the links
	entry->code.start = probe_word(probe, c);
	entry->code.end = probe_word(probe, c);
	probe_word(probe, c); // a global pointer
	uint32_t format = cursor_u32(c);
	cursor_skip(c, 4);
	entry->format = (enum dyn_format)(format & 7);
	return !c->failed && format <= DYN_WIDE_REMOTE_TABLE && entry->code.start > 0 &&
	       entry->code.start < entry->code.end &&
	       entry->code.end - entry->code.start <= MAX_CODE_SIZE;
}

static struct cursor entry_cursor(const struct probe *probe, uint64_t address)
{
	return probe_cursor(probe, address, MAX_ENTRY_WORDS * (size_t)probe->word_size);
}

bool dyn_entry_read_range(const struct probe *probe, uint64_t address, struct address_range *code)
{
	struct cursor c = entry_cursor(probe, address);
	struct dyn_entry entry;
	bool ok = read_head(probe, &c, &entry);
	*code = entry.code;
	return ok;
}

// In steps, as all that is read goes into the dump, and what follows a name is not ours to take.
static struct bytes name_at(const struct probe *probe, uint64_t address)
{
	for (size_t size = 16; address != 0; size *= 2) {
		struct bytes held = probe_peek(probe, address, size), rest = held;
		struct bytes name = bytes_take_until(&rest, '\0');
		for (size_t i = 0; i < name.size; i++)
			if (name.data[i] < ' ')
				return (struct bytes){ 0 };
		if (name.size < held.size || held.size == MAX_NAME_SIZE)
			return name;
		if (held.size < size)
			break;
	}
	return (struct bytes){ 0 };
}

static size_t pair_size(const struct dyn_entry *entry)
{
	return entry->format == DYN_WIDE_REMOTE_TABLE ? 16 : 8;
}

static size_t operation_size(const struct probe *probe)
{
	return 8 + probe->word_size;
}

bool dyn_region_read(const struct probe *probe, uint64_t address, uint64_t *allowance,
		     struct dyn_region *region)
{
	size_t head_size = probe->word_size + 8;
	struct cursor c = probe_cursor(probe, address, head_size);
	region->next = probe_word(probe, &c);
	region->length = (int32_t)cursor_u32(&c);
	uint64_t count = cursor_u32(&c);
	if (c.failed || count >= *allowance || (region->length < 0 && region->next))
		return false;
	*allowance -= count + 1;
	size_t size = (size_t)count * operation_size(probe);
	region->operations = probe_cursor(probe, address + head_size, size);
	return cursor_has(&region->operations, size);
}

bool dyn_operation_next(const struct probe *probe, struct dyn_region *region,
			struct dyn_operation *operation)
{
	struct cursor *c = &region->operations;
	unsigned tag = cursor_more(c) ? cursor_u8(c) : DYN_STOP;
	if (tag > DYN_ALIAS)
		cursor_fail(c);
	if (tag == DYN_STOP || c->failed)
		return false;
	cursor_skip(c, 1); // a predicate, which only IA-64 had
	operation->tag = (enum dyn_tag)tag;
	operation->target = cursor_u16(c);
	operation->when = (int32_t)cursor_u32(c);
	operation->value = cursor_int(c, probe->word_size);
	return !c->failed;
}

// These two read what follows the name, and say how many things about it bear this reading out.

static unsigned read_procedure(const struct probe *probe, struct cursor *c, struct dyn_entry *entry)
{
	probe_word(probe, c); // a personality routine
	bool has_flags = cursor_u32(c) != 0;
	cursor_skip(c, 4);
	entry->regions = probe_word(probe, c);
	struct dyn_region first;
	struct dyn_operation operation;
	bool has_regions =
		entry->regions &&
		dyn_region_read(probe, entry->regions, &(uint64_t){ MAX_DYN_OPERATIONS }, &first) &&
		(dyn_operation_next(probe, &first, &operation) || !first.operations.failed);
	entry->is_sound = !c->failed && (has_regions || !entry->regions);
	return has_regions + !has_flags;
}

static unsigned read_table(const struct probe *probe, struct cursor *c, bool has_load_offset,
			   struct dyn_entry *entry)
{
	uint64_t word = probe->word_size;
	uint64_t segment = probe_word(probe, c), length = probe_word(probe, c);
	uint64_t size =
		entry->format == DYN_EXIDX_TABLE ? length : min_u64(length, UINT32_MAX) * word;
	entry->pairs = probe_word(probe, c);
	entry->code_origin = entry->format == DYN_IP_OFFSET_TABLE ? entry->code.start : segment;
	entry->fde_origin = segment;
	if (entry->format == DYN_DEBUG_FRAME_TABLE) { // it points at a struct of libunwind's own
		struct cursor list = probe_cursor(probe, entry->pairs, 7 * word);
		cursor_skip(&list, (2 + has_load_offset) * word);
		entry->bias = segment;
		entry->fde_origin = probe_word(probe, &list);
		probe_word(probe, &list); // the size of the section
		entry->pairs = probe_word(probe, &list);
		size = probe_word(probe, &list);
	}
	entry->pair_count = size / pair_size(entry);
	entry->is_sound = !c->failed && entry->pair_count > 0 && size <= MAX_TABLE_SIZE &&
			  probe_peek(probe, entry->pairs, 1).size > 0;
	return 2 * entry->is_sound;
}

static unsigned read_description(const struct probe *probe, struct cursor c, bool has_load_offset,
				 struct dyn_entry *entry)
{
	if (has_load_offset)
		probe_word(probe, &c);
	entry->name_address = probe_word(probe, &c);
	entry->name = name_at(probe, entry->name_address);
	unsigned merit = entry->format == DYN_REGIONS
				 ? read_procedure(probe, &c, entry)
				 : read_table(probe, &c, has_load_offset, entry);
	return merit + (entry->name_address != 0) + (entry->name.size > 0);
}

// Releases 1.6 to 1.8 have one more word than those before and after, and nothing says which this
// is. The wrong reading takes numbers for pointers.
bool dyn_entry_read(const struct probe *probe, uint64_t address, struct dyn_entry *entry)
{
	struct cursor c = entry_cursor(probe, address);
	*entry = (struct dyn_entry){ 0 };
	if (!read_head(probe, &c, entry))
		return false;
	struct dyn_entry longer = *entry;
	if (read_description(probe, c, true, &longer) >= read_description(probe, c, false, entry))
		*entry = longer;
	return true;
}

static uint64_t in_address_space(const struct probe *probe, uint64_t address)
{
	return probe->word_size == 4 ? (uint32_t)address : address;
}

static bool read_pair(const struct probe *probe, const struct dyn_entry *entry, uint64_t number,
		      uint64_t *code, uint64_t *fde)
{
	size_t size = pair_size(entry);
	struct cursor c = probe_cursor(probe, entry->pairs + number * size, size);
	*code = in_address_space(probe, entry->code_origin + (uint64_t)cursor_int(&c, size / 2));
	*fde = in_address_space(probe, entry->fde_origin + (uint64_t)cursor_int(&c, size / 2));
	return !c.failed;
}

// Empty unless it is all there.
static struct memory_range frame_entry_at(const struct probe *probe, uint64_t address)
{
	struct cursor c = probe_cursor(probe, address, sizeof(uint32_t));
	uint64_t size = sizeof(uint32_t) + (uint64_t)cursor_u32(&c);
	struct bytes held = probe_peek(probe, address, size <= MAX_FRAME_ENTRY_SIZE ? size : 0);
	return (struct memory_range){ address, held.size == size ? held : (struct bytes){ 0 } };
}

bool dyn_function_at(const struct probe *probe, const struct dyn_entry *entry, uint64_t address,
		     struct dyn_function *function)
{
	struct address_range code = entry->code;
	uint64_t low = 0, high = entry->pair_count, fde = 0;
	while (low < high) {
		uint64_t middle = low + (high - low) / 2, start, its_fde;
		if (!read_pair(probe, entry, middle, &start, &its_fde))
			return false;
		if (start <= address) {
			low = middle + 1;
			code.start = max_u64(code.start, start);
			fde = its_fde;
		} else {
			high = middle;
			code.end = min_u64(code.end, start);
		}
	}
	*function = (struct dyn_function){ 0 };
	if (low == 0)
		return true;
	function->code = code;
	function->fde = frame_entry_at(probe, fde);
	struct cursor c = cursor_at(function->fde.contents, sizeof(uint32_t), probe->big_endian);
	uint32_t link = cursor_u32(&c);
	uint64_t cie = entry->format == DYN_DEBUG_FRAME_TABLE
			       ? entry->fde_origin + link
			       : fde + sizeof(uint32_t) - (uint64_t)(int64_t)(int32_t)link;
	function->cie = frame_entry_at(probe, in_address_space(probe, cie));
	return !c.failed && function->cie.contents.size > 0;
}
