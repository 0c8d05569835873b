#include "store/search/installations.h"

#include "base/interner.h"

static void drop_repeats(struct installations *set)
{
	unsigned bits = 2;
	while ((size_t)1 << bits < 3 * set->hashes.count)
		bits++;
	uint16_t *places = calloc((size_t)1 << bits, sizeof *places); // among those kept, plus one
	uint64_t *hashes = set->hashes.items;
	// It varies with the address, so that a sender cannot choose ids that all collide.
	uint64_t factor = hash_bytes((struct bytes){ 0 }, (uintptr_t)places) | 1;
	size_t kept = 0;
	for (size_t i = 0; places && i < set->hashes.count; i++) {
		size_t slot = hashes[i] * factor >> (64 - bits);
		while (places[slot] && hashes[places[slot] - 1] != hashes[i])
			slot = (slot + 1) % ((size_t)1 << bits);
		if (!places[slot]) {
			hashes[kept++] = hashes[i];
			places[slot] = (uint16_t)kept;
		}
	}
	set->hashes.count = kept;
	set->hashes.failed |= !places;
	free(places);
}

static void halve(struct installations *set)
{
	size_t kept = 0;
	set->mask = set->mask << 1 | 1;
	vector_each(hash, &set->hashes) {
		set->hashes.items[kept] = *hash;
		kept += !(*hash & set->mask);
	}
	set->hashes.count = kept;
}

int64_t installations_count(struct installations *set)
{
	drop_repeats(set);
	while (set->hashes.count > MAX_EXACT_INSTALLATIONS)
		halve(set);
	return (int64_t)min_u64(set->hashes.count * (set->mask + 1), INT64_MAX);
}
