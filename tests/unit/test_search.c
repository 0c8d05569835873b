#include "store/search/comparison.h"
#include "store/search/pattern.h"
#include "tests/unit/unit.h"

#include <fnmatch.h>

// The digits of `number` in base `strlen(alphabet) + 1`, without its zeros.
static void spell(char *out, unsigned number, const char *alphabet)
{
	for (size_t base = strlen(alphabet) + 1; number > 0; number /= base)
		if (number % base > 0)
			*out++ = alphabet[number % base - 1];
	*out = 0;
}

TEST(every_short_pattern_matches_as_in_a_shell)
{
	for (unsigned p = 0; p < 4 * 4 * 4 * 4 * 4; p++) {
		char glob[8], pattern[8], text[8];
		spell(glob, p, "ab*");
		spell(pattern, p, "ab\xff");
		for (unsigned t = 0; t < 3 * 3 * 3 * 3 * 3; t++) {
			spell(text, t, "ab");
			assert_int_equal(
				pattern_matches(bytes_of_string(pattern), bytes_of_string(text)),
				fnmatch(glob, text, 0) == 0);
		}
	}
}

static void expect_chance(double chance, double expected)
{
	assert_true(chance > expected * 0.999999 && chance < expected * 1.000001);
}

TEST(chances_are_those_of_the_hypergeometric_distribution)
{
	expect_chance(chance_of_excess(4, 4, 4, 4), 1.0 / 70); // the lady tasting tea
	expect_chance(chance_of_excess(3, 4, 4, 4), 17.0 / 70);
	expect_chance(chance_of_excess(0, 4, 4, 4), 1);
	expect_chance(chance_of_excess(30, 33, 86, 73), 6.03221228e-07);
	expect_chance(chance_of_excess(1100, 2000, 500000, 500000), 4.14166721e-06);
	assert_true(chance_of_excess(400000, 400000, 500000, 500000) < 1e-90);
}

TEST(a_redacted_query_names_nobody)
{
	struct arena arena = { 0 };
	struct query query;
	struct error err;
	assert_true(query_parse("ann -email:a@b OR id:1234 AA:BB install_id:7 NOT os:linux "
				"since:7d version:>=1.2 *",
				&arena, &query, &err));
	assert_string_equal(query_redacted(&query),
			    "... -annotation:... OR id:... annotation:... install_id:... -os:linux "
			    "since:7d version:>=1.2 *");
	arena_deinit(&arena);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(every_short_pattern_matches_as_in_a_shell),
		cmocka_unit_test(chances_are_those_of_the_hypergeometric_distribution),
		cmocka_unit_test(a_redacted_query_names_nobody),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
