#include "base/interner.h"

#include "base/shortage.h"

struct interner_slot {
	uint32_t hash;
	uint32_t number; // plus one; 0 for an empty slot
};

static uint64_t mix(uint64_t state, uint64_t word)
{
	state = (state ^ word) * UINT64_C(0x9e3779b97f4a7c15);
	state ^= state >> 32;
	state *= UINT64_C(0xd6e8feb86659fd93);
	return state ^ state >> 29;
}

uint64_t hash_bytes(struct bytes data, uint64_t seed)
{
	uint64_t state = seed + data.size, word;
	size_t at = 0;
	for (; data.size - at >= sizeof word; at += sizeof word) {
		memcpy(&word, data.data + at, sizeof word);
		state = mix(state, word);
	}
	for (word = 0; at < data.size; at++)
		word = word << 8 | data.data[at];
	return mix(state, word);
}

static uint64_t word_at(struct bytes text, size_t at)
{
	uint64_t word;
	memcpy(&word, text.data + at, sizeof word);
	return word;
}

// Two chains of multiplications run at once, from each end until they meet or overlap. It is seeded
// by where this code landed in memory, so that a file cannot aim for collisions.
static uint32_t slot_hash(struct bytes text)
{
	uint64_t seed = (uintptr_t)&intern, front = seed + text.size, back = ~seed;
	if (text.size < sizeof seed)
		return (uint32_t)hash_bytes(text, seed);
	for (size_t done = 0; 2 * done < text.size; done += sizeof seed) {
		front = mix(front, word_at(text, done));
		back = mix(back, word_at(text, text.size - done - sizeof seed));
	}
	return (uint32_t)(front + (back >> 32));
}

void interner_deinit(struct interner *in)
{
	buffer_deinit(&in->pool);
	vector_deinit(&in->ends);
	free(in->slots);
	*in = (struct interner){ 0 };
}

static bool double_slots(struct interner *in)
{
	size_t count = max_u64(64, 2 * in->slot_count);
	struct interner_slot *slots = shortage_watch(calloc(count, sizeof *slots));
	if (!slots)
		return false;
	for (size_t i = 0; i < in->slot_count; i++) {
		if (!in->slots[i].number)
			continue;
		size_t at = in->slots[i].hash & (count - 1);
		while (slots[at].number)
			at = (at + 1) & (count - 1);
		slots[at] = in->slots[i];
	}
	free(in->slots);
	in->slots = slots;
	in->slot_count = count;
	return true;
}

uint32_t intern(struct interner *in, struct bytes text)
{
	in->failed = in->failed || (2 * in->ends.count >= in->slot_count && !double_slots(in));
	if (in->failed)
		return 0;
	uint32_t hash = slot_hash(text);
	size_t at = hash & (in->slot_count - 1);
	for (; in->slots[at].number; at = (at + 1) & (in->slot_count - 1))
		if (in->slots[at].hash == hash &&
		    bytes_equal(interned(in, in->slots[at].number - 1), text))
			return in->slots[at].number - 1;

	buffer_append(&in->pool, text.data, text.size);
	in->failed = in->pool.failed || in->pool.size >= UINT32_MAX ||
		     !vector_push(&in->ends, (uint32_t)in->pool.size);
	if (in->failed)
		return 0;
	in->slots[at] = (struct interner_slot){ hash, (uint32_t)in->ends.count };
	return (uint32_t)in->ends.count - 1;
}
