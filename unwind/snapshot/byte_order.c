// Tells the byte order of a snapshot that does not state it.
#include "unwind/snapshot/readers.h"

#define SAMPLED_THREADS 16
#define SAMPLED_STACK_SIZE (16 * KIB)

static bool is_in_memory_or_a_module(const struct snapshot *s, uint64_t address)
{
	return snapshot_module_at(s, address) || memory_at(&s->memory, address).size > 0;
}

// Stacks hold return addresses and addresses in themselves, which read backwards lead nowhere.
static size_t count_pointers(const struct snapshot *s, bool big_endian)
{
	const struct arch *arch = s->arch;
	size_t count = 0;
	for (size_t i = 0; i < min_u64(s->threads.count, SAMPLED_THREADS); i++) {
		uint64_t sp = s->threads.items[i].registers.value[arch->sp];
		// A stack that overflowed starts above its pointer.
		struct bytes stack = memory_from(&s->memory, sp).contents;
		struct cursor c = cursor_over(bytes_clip(stack, 0, SAMPLED_STACK_SIZE), big_endian);
		while (cursor_left(&c) >= arch->word_size)
			count += is_in_memory_or_a_module(s, cursor_uint(&c, arch->word_size));
	}
	return count;
}

bool snapshot_looks_big_endian(const struct snapshot *s)
{
	vector_each(module, &s->modules) {
		struct bytes header = memory_at(&s->memory, module->start);
		if (header.size > EI_DATA && bytes_start_with(header, ELFMAG))
			return header.data[EI_DATA] == ELFDATA2MSB;
	}
	size_t big = count_pointers(s, true), little = count_pointers(s, false);
	return big == little ? s->arch->big_endian : big > little;
}
