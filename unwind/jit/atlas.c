#include "unwind/jit/atlas.h"

void atlas_add(struct atlas *atlas, struct claim claim)
{
	atlas->is_full |= atlas->claims.count == MAX_ATLAS_CLAIMS;
	if (claim.code.start < claim.code.end && !atlas->is_full)
		vector_push(&atlas->claims, claim);
}

static int by_start(const void *left, const void *right)
{
	const struct claim *a = left, *b = right;
	return COMPARE(a->code.start, b->code.start) ?: COMPARE(a->age, b->age);
}

void atlas_seal(struct atlas *atlas)
{
	vector_sort(&atlas->claims, by_start);
	uint64_t reach = 0;
	vector_each(claim, &atlas->claims)
		claim->reach = reach = max_u64(reach, claim->code.end);
}

const struct claim *atlas_find(const struct atlas *atlas, uint64_t address, uint64_t age,
			       uint64_t *allowance)
{
	const struct claim *claims = atlas->claims.items, *best = NULL;
	size_t low = 0, high = atlas->claims.count;
	while (low < high) {
		size_t middle = low + (high - low) / 2;
		if (claims[middle].code.start <= address)
			low = middle + 1;
		else
			high = middle;
	}
	for (; low > 0 && claims[low - 1].reach > address; low--, --*allowance) {
		const struct claim *claim = &claims[low - 1];
		if (*allowance == 0)
			return NULL;
		if (address < claim->code.end && claim->age >= age &&
		    (!best || claim->age < best->age))
			best = claim;
	}
	return best;
}
