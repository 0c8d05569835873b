#include "unwind/snapshot/memory.h"

void memory_add(struct memory *memory, uint64_t address, struct bytes contents)
{
	contents = bytes_clip(contents, 0, UINT64_MAX - address);
	if (contents.size > 0)
		vector_push(&memory->ranges, (struct memory_range){ address, contents });
}

static int by_address_then_longest(const void *left, const void *right)
{
	const struct memory_range *a = left, *b = right;
	return COMPARE(a->address, b->address) ?: COMPARE(b->contents.size, a->contents.size);
}

// Minidumps list each stack twice, and the code around a pc once for every thread that is there.
void memory_seal(struct memory *memory)
{
	vector_sort(&memory->ranges, by_address_then_longest);
	size_t kept = 0;
	uint64_t covered = 0;
	vector_each(range, &memory->ranges) {
		uint64_t start = max_u64(range->address, covered);
		struct bytes fresh = bytes_from(range->contents, start - range->address);
		if (fresh.size == 0)
			continue;
		memory->ranges.items[kept++] = (struct memory_range){ start, fresh };
		covered = start + fresh.size;
	}
	memory->ranges.count = kept;
}

// The last range that starts at or below the address, or else the first. The search takes no
// branches, as they could not be predicted.
static const struct memory_range *range_below(const struct memory *memory, uint64_t address)
{
	const struct memory_range *range = memory->ranges.items;
	for (size_t left = memory->ranges.count; left > 1; left -= left / 2)
		range += range[left / 2].address <= address ? left / 2 : 0;
	return memory->ranges.count ? range : NULL;
}

static const struct memory_range *range_at(const struct memory *memory, uint64_t address)
{
	const struct memory_range *range = range_below(memory, address);
	return range && address >= range->address && address - range->address < range->contents.size
		       ? range
		       : NULL;
}

struct bytes memory_at(const struct memory *memory, uint64_t address)
{
	const struct memory_range *range = range_at(memory, address);
	return range ? bytes_from(range->contents, address - range->address) : (struct bytes){ 0 };
}

struct memory_range memory_from(const struct memory *memory, uint64_t address)
{
	const struct memory_range *range = range_below(memory, address);
	if (range && address >= range->address + range->contents.size)
		range = range == vector_last(&memory->ranges) ? NULL : range + 1;
	if (!range)
		return (struct memory_range){ 0 };
	uint64_t start = max_u64(address, range->address);
	return (struct memory_range){ start, bytes_from(range->contents, start - range->address) };
}

bool memory_read_elsewhere(const struct memory *memory, struct memory_range *recent,
			   uint64_t address, size_t width, uint64_t *value)
{
	// The value may straddle ranges that lie apart in the file.
	uint8_t gathered[sizeof *value];
	size_t size = 0;
	while (size < width && size < sizeof gathered) {
		const struct memory_range *range = range_at(memory, address + size);
		if (!range)
			return false;
		*recent = *range;
		struct bytes piece = bytes_clip(range->contents, address + size - range->address,
						sizeof gathered - size);
		for (size_t i = 0; i < piece.size; i++)
			gathered[size++] = piece.data[i];
	}
	struct cursor c = cursor_over((struct bytes){ gathered, size }, memory->big_endian);
	*value = cursor_uint(&c, width);
	return !c.failed;
}
