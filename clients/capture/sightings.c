#include "clients/capture/sightings.h"

// The kernel labels its own pages in brackets, and so may a program its anonymous ones.
static bool is_generated(const struct mapping *mapping)
{
	bool is_kernels = bytes_start_with(mapping->path, "[") &&
			  !bytes_start_with(mapping->path, "[anon") &&
			  !bytes_start_with(mapping->path, "[heap]");
	bool is_loaded = mapping->in_module && !mapping->writable && mapping_is_file(mapping);
	return mapping->executable && !is_kernels && !is_loaded;
}

bool has_generated_code(const struct address_space *space)
{
	for (size_t i = 0; i < space->mapping_count; i++)
		if (is_generated(&space->mappings[i]))
			return true;
	return false;
}

static size_t first_from(const struct sightings *seen, uint64_t address)
{
	size_t low = 0, high = seen->count;
	while (low < high) {
		size_t middle = low + (high - low) / 2;
		if (seen->addresses[middle] < address)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

size_t sightings_find(const struct sightings *seen, struct address_range code)
{
	size_t i = first_from(seen, code.start);
	return i < seen->count && seen->addresses[i] <= code.end ? i : seen->count;
}

// `home` is where the words lie: a stack may be executable, and is full of pointers to itself.
static void add_words(struct sightings *seen, const struct address_space *space, struct bytes words,
		      const struct mapping *home)
{
	// Above the highest address there can only be an authentication code.
	uint64_t highest = space->mappings[space->mapping_count - 1].range.end - 1;
	uint64_t mask = UINT64_MAX >> __builtin_clzll(highest | 1);
	for (struct cursor c = cpu_cursor(space->cpu, words);
	     cursor_more(&c) && seen->count < MAX_SIGHTINGS;) {
		uint64_t address = cpu_word(space->cpu, &c) & mask;
		const struct mapping *code = address ? mapping_at(space, address) : NULL;
		if (!code || code == home || !is_generated(code))
			continue;
		size_t i = first_from(seen, address);
		if (i < seen->count && seen->addresses[i] == address)
			continue;
		memmove(&seen->addresses[i + 1], &seen->addresses[i],
			(seen->count++ - i) * sizeof address);
		seen->addresses[i] = address;
	}
}

void sightings_add_registers(struct sightings *seen, const struct address_space *space,
			     const struct capture_registers *registers)
{
	add_words(seen, space,
		  (struct bytes){ registers->general, space->cpu->layout->general.size },
		  mapping_at(space, capture_sp(space->cpu, registers)));
}

void sightings_add_stack(struct sightings *seen, const struct address_space *space,
			 struct range stack)
{
	const struct mapping *home = mapping_at(space, stack.start);
	for (uint64_t at = stack.start + -stack.start % space->cpu->layout->word_size, size = 1;
	     at < stack.end && size > 0; at += size) {
		size = space->memory.read(space->memory.context, at, seen->chunk,
					  min_u64(sizeof seen->chunk, stack.end - at));
		add_words(seen, space, (struct bytes){ seen->chunk, size }, home);
	}
}
