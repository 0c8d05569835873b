// Stores each distinct byte string once, back to back, and numbers them from 0 in order of first
// sight. A zeroed interner is empty and ready; it belongs to one thread.
#pragma once

#include "base/buffer.h"
#include "base/vector.h"

struct interner {
	struct buffer pool;
	VECTOR(uint32_t) ends; // where each string ends in the pool
	struct interner_slot *slots;
	size_t slot_count;
	bool failed; // out of memory, or past 4 GiB; the numbers given since then mean nothing
};

void interner_deinit(struct interner *in);
uint32_t intern(struct interner *in, struct bytes text);

static inline uint32_t intern_u64(struct interner *in, uint64_t key)
{
	return intern(in, (struct bytes){ (const uint8_t *)&key, sizeof key });
}

static inline size_t interned_count(const struct interner *in)
{
	return in->ends.count;
}

// For an interner that serves as a set: these add, and say whether it was missing.
static inline bool intern_is_new(struct interner *in, struct bytes text)
{
	size_t count = interned_count(in);
	return intern(in, text) >= count;
}

static inline bool intern_u64_is_new(struct interner *in, uint64_t key)
{
	return intern_is_new(in, (struct bytes){ (const uint8_t *)&key, sizeof key });
}

static inline uint32_t interned_offset(const struct interner *in, uint32_t number)
{
	return number > 0 ? in->ends.items[number - 1] : 0;
}

// Valid until the next string is added.
static inline struct bytes interned(const struct interner *in, uint32_t number)
{
	uint32_t start = interned_offset(in, number);
	return bytes_clip(buffer_bytes(&in->pool), start, in->ends.items[number] - start);
}

// Fast, and not cryptographic.
uint64_t hash_bytes(struct bytes data, uint64_t seed);
