// The search among overlapping claims to generated code, against looking at each.
#include "tests/unit/dice.h"

#include "unwind/jit/atlas.h"

#define SPACE 300

static const struct claim *find_naively(const struct atlas *atlas, uint64_t address, uint64_t age)
{
	const struct claim *best = NULL;
	vector_each(claim, &atlas->claims)
		if (claim->code.start <= address && address < claim->code.end &&
		    claim->age >= age && (!best || claim->age < best->age))
			best = claim;
	return best;
}

static void try_an_atlas(void)
{
	struct atlas atlas = { 0 };
	size_t count = dice_below(100), longest = 1 + dice_below(SPACE);
	for (uint32_t age = 0; age < count; age++) {
		uint64_t start = dice_below(SPACE);
		atlas_add(&atlas,
			  (struct claim){ { start, start + dice_below(longest) }, .age = age });
	}
	atlas_seal(&atlas);
	for (uint64_t address = 0; address <= SPACE; address++) {
		uint64_t age = dice_below(2) ? dice_below(count + 1) : 0, allowance = UINT64_MAX;
		assert_ptr_equal(atlas_find(&atlas, address, age, &allowance),
				 find_naively(&atlas, address, age));
	}
	vector_deinit(&atlas.claims);
}

TEST(the_newest_claim_is_found)
{
	try_seeds(300, try_an_atlas);
}

int main(void)
{
	const struct CMUnitTest tests[] = { seeded_test(the_newest_claim_is_found) };
	return cmocka_run_group_tests(tests, NULL, NULL);
}
