// The crashed process's memory, as far as the snapshot holds it. It borrows the snapshot's bytes,
// and once sealed is read-only.
#pragma once

#include "base/vector.h"
#include "unwind/probe/probe.h"

struct memory {
	VECTOR(struct memory_range) ranges; // once sealed: sorted and disjoint
	bool big_endian;
};

void memory_add(struct memory *memory, uint64_t address, struct bytes contents);
void memory_seal(struct memory *memory);

// What is held in one piece from `address` on.
struct bytes memory_at(const struct memory *memory, uint64_t address);
// The same, or failing that the next piece up. Empty if there is none.
struct memory_range memory_from(const struct memory *memory, uint64_t address);

// Reads an integer of 1 to 8 bytes. `recent` starts zeroed and remembers the last range, since a
// walk reads one stack over and over.
bool memory_read_elsewhere(const struct memory *memory, struct memory_range *recent,
			   uint64_t address, size_t width, uint64_t *value);

static inline bool memory_read(const struct memory *memory, struct memory_range *recent,
			       uint64_t address, size_t width, uint64_t *value)
{
	struct cursor c =
		cursor_at(recent->contents, address - recent->address, memory->big_endian);
	*value = width == 8 ? cursor_u64(&c) : cursor_uint(&c, width);
	return !c.failed || memory_read_elsewhere(memory, recent, address, width, value);
}
