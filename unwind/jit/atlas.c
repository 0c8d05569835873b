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

static void summarize(struct claim *claims, size_t count)
{
	if (count == 0)
		return;
	size_t middle = count / 2;
	struct claim *root = &claims[middle];
	struct claim *branches[] = { claims, root + 1 };
	size_t counts[] = { middle, count - middle - 1 };
	root->reach = root->code.end;
	root->least_age = root->age;
	for (size_t i = 0; i < COUNT_OF(branches) && counts[i] > 0; i++) {
		summarize(branches[i], counts[i]);
		const struct claim *below = &branches[i][counts[i] / 2];
		root->reach = max_u64(root->reach, below->reach);
		root->least_age = (uint32_t)min_u64(root->least_age, below->least_age);
	}
}

void atlas_seal(struct atlas *atlas)
{
	vector_sort(&atlas->claims, by_start);
	summarize(atlas->claims.items, atlas->claims.count);
}

struct search {
	uint64_t address, age, allowance;
	const struct claim *best;
};

static bool is_newer(const struct search *s, uint32_t age)
{
	return !s->best || age < s->best->age;
}

// The branch with the newest claim goes first, as that often rules out the other.
static void search_tree(struct search *s, const struct claim *claims, size_t count)
{
	if (count == 0 || s->allowance == 0 || claims->code.start > s->address)
		return;
	s->allowance--;
	size_t middle = count / 2, above = count - middle - 1;
	const struct claim *root = &claims[middle];
	if (root->reach <= s->address || !is_newer(s, root->least_age))
		return;
	if (root->code.start <= s->address && s->address < root->code.end && root->age >= s->age &&
	    is_newer(s, root->age))
		s->best = root;
	bool is_lower_first = claims[middle / 2].least_age == root->least_age;
	if (is_lower_first)
		search_tree(s, claims, middle);
	search_tree(s, root + 1, above);
	if (!is_lower_first)
		search_tree(s, claims, middle);
}

const struct claim *atlas_find(const struct atlas *atlas, uint64_t address, uint64_t age,
			       uint64_t *allowance)
{
	struct search s = { address, age, *allowance, NULL };
	search_tree(&s, atlas->claims.items, atlas->claims.count);
	*allowance = s.allowance;
	return s.allowance > 0 ? s.best : NULL;
}
