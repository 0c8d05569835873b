#include "store/catalog/schema.h"
#include "store/catalog/sqlite/connection.h"
#include "store/versions.h"
#include "tests/unit/unit.h"

#define LIST(...) ((const char *const[]){ __VA_ARGS__, NULL })

static int open_catalog(void **state)
{
	struct error err;
	*state = db_open(":memory:", &err);
	return *state && schema_migrate(*state, &err) ? 0 : -1;
}

static int close_catalog(void **state)
{
	struct error err;
	bool ok = db_end(*state, &err);
	db_close(*state);
	return ok ? 0 : -1;
}

static void sight(struct db *db, const char *product, const char *const *versions)
{
	for (int64_t i = 0; versions[i]; i++)
		version_add(db, product, versions[i], i + 1);
}

// Checks every pair, both ways. `step` is 1 if the versions rise, and 0 if they are all one.
static void expect(struct db *db, const char *product, int step, const char *const *versions)
{
	for (size_t i = 0; versions[i]; i++)
		for (size_t j = 0; versions[j]; j++) {
			int order = versions_compare(db, product, versions[i], versions[j]);
			if (COMPARE(order, 0) != step * COMPARE(i, j))
				fail_msg("%s against %s gave %d", versions[i], versions[j], order);
		}
}

TEST(numbers_go_by_value)
{
	expect(*state, "", 1,
	       LIST("", "0.9", "1", "1.0.0.1", "1.2", "v1.9", "app@1.9.1", "1.10", "release-1.11",
		    "2", "120.0.6099.71", "120.0.6099.109", "99999999999999999999998.1",
		    "99999999999999999999999.0"));
	expect(*state, "", 1, LIST("2025.12.31", "2026.01.09", "2026.1.10"));
	expect(*state, "", 1, LIST("2025-12-31", "2026-01-09", "2026-01-10", "2026-01-10.2"));
	expect(*state, "", 1,
	       LIST("999", "r1000", "1020304", "20260109", "20260109.1", "20260110"));
}

TEST(prereleases_follow_semver)
{
	expect(*state, "", 1,
	       LIST("0.9.9", "1.0.0-2", "1.0.0-alpha", "1.0.0-alpha.1", "1.0.0-alpha.beta",
		    "1.0.0-beta", "1.0.0-beta.2", "1.0.0-beta.11", "1.0.0-rc.1", "1.0.0",
		    "1.0.1-a"));
	expect(*state, "", 1,
	       LIST("1.0a1", "1.0b2", "1.0rc1", "1.0-RC9", "1.0~rc10", "1.0", "1.0.post1", "1.1"));
}

TEST(patches_commits_and_builds_follow_their_release)
{
	expect(*state, "", 1, LIST("1.1.1", "1.1.1a", "1.1.1w", "1.1.2"));
	expect(*state, "", 1, LIST("9.6", "9.6p1", "9.6p2", "9.7"));
	expect(*state, "", 1,
	       LIST("v1.2-rc1", "v1.2-rc1-3-gfedcba9", "v1.2", "v1.2-9-gfffffff",
		    "v1.2-14-g0000000-dirty", "v1.2.1"));
	expect(*state, "", 1, LIST("app@1.2.3+9", "1.2.3 (45)", "app@1.2.3+100", "app@1.2.4+1"));
}

TEST(one_version_has_many_spellings)
{
	expect(*state, "", 0,
	       LIST("1.2", "1.2.0", "v1.2.0.0", "V1.02", "org.app@1.2+45", "1.2 (45)",
		    "1.2-dirty"));
	expect(*state, "", 0, LIST("1.2", "1.2+exp.sha.5114f85"));
	expect(*state, "", 0, LIST("3f2a9c1", "3F2A9C1D", "app@3f2a9c1d00", "3f2a9c1-dirty"));
	expect(*state, "", 0, LIST("", OTHER_NAME));
	assert_true(versions_compare(*state, NULL, NULL, "0") < 0);
}

TEST(hashes_and_names_go_by_first_sighting)
{
	sight(*state, "Git",
	      LIST("fffffff", "9000000", "app@abcdef0123456789", "1000000", "nightly", "0e12345"));
	expect(*state, "Git", 1,
	       LIST("fffffff", "9000000", "abcdef0", "1000000", "nightly", "0e12345", "0000abc"));
	assert_true(version_awaits_sighting(*state, "Git", "0000abc"));
	assert_false(version_awaits_sighting(*state, "Git", "abcdef0"));
	assert_false(version_awaits_sighting(*state, "Git", "7.0"));

	sight(*state, "Mixed", LIST("2.0-fffffff", "1.0+gfffffff", "2.0-aaaaaaa", "1.0+gaaaaaaa"));
	expect(*state, "Mixed", 1,
	       LIST("1.0+gfffffff", "1.0+gaaaaaaa", "2.0-fffffff", "2.0-aaaaaaa"));
}

TEST(odd_text_is_ordered_consistently)
{
	const char *const *odd = LIST("@", "+", "(", "-", ".", "v", "1.", "1..2", "1+", "-1-g1234",
				      "-dirty", "1 ", "\xc3\xa9", "1\xc3\xa9", "a@", "1_", "1p");
	for (const char *const *a = odd; *a; a++)
		for (const char *const *b = odd; *b; b++)
			assert_int_equal(COMPARE(versions_compare(*state, "", *a, *b), 0),
					 COMPARE(0, versions_compare(*state, "", *b, *a)));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(numbers_go_by_value),
		cmocka_unit_test(prereleases_follow_semver),
		cmocka_unit_test(patches_commits_and_builds_follow_their_release),
		cmocka_unit_test(one_version_has_many_spellings),
		cmocka_unit_test(hashes_and_names_go_by_first_sighting),
		cmocka_unit_test(odd_text_is_ordered_consistently),
	};
	return cmocka_run_group_tests(tests, open_catalog, close_catalog);
}
