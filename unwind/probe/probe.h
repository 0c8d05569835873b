// A view of a process's memory, whether it is live or in a snapshot.
//
// Each search in this folder runs twice: in the minidump writer, to choose what goes into a dump,
// and in the engine, to read it back. So they need libc alone, allocate nothing, keep no state
// and may run in a signal handler. Their results point into what the probe gave.
#pragma once

#include "base/cursor.h"

struct address_range {
	uint64_t start, end;
};

struct memory_range {
	uint64_t address;
	struct bytes contents;
};

struct probe {
	// The first piece of memory that can be had within the range, or an empty one. It must
	// last.
	struct memory_range (*view)(const void *context, uint64_t address, size_t size);
	const void *context;
	unsigned word_size;
	bool big_endian;
};

// Up to `size` bytes from exactly `address`.
static inline struct bytes probe_peek(const struct probe *probe, uint64_t address, size_t size)
{
	struct memory_range piece = probe->view(probe->context, address, size);
	return piece.address == address ? piece.contents : (struct bytes){ 0 };
}

static inline struct cursor probe_cursor(const struct probe *probe, uint64_t address, size_t size)
{
	return cursor_over(probe_peek(probe, address, size), probe->big_endian);
}

// Either width is a single load.
static inline uint64_t probe_word(const struct probe *probe, struct cursor *c)
{
	return probe->word_size == 8 ? cursor_u64(c) : cursor_u32(c);
}
