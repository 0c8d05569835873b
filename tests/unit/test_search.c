#include "store/catalog/schema.h"
#include "store/catalog/sqlite/connection.h"
#include "store/search/comparison.h"
#include "store/search/pattern.h"
#include "store/search/ranking.h"
#include "store/search/typical.h"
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

#define CRASHES 1500
#define GROUPS 7
#define SINCE 1180000
#define NOW 1300000

static struct line line_of(uint32_t crash)
{
	return (struct line){
		.is_held = crash % 11 != 0,
		.crashed_at = 1000000 + crash * 7919 % 5000 * 60,
		.group = crash * crash % 13 % GROUPS + 1,
		.installation = crash % 40,
	};
}

static void fill_catalog(struct db *db)
{
	for (int64_t group = 1; group <= GROUPS; group++)
		db_run(db,
		       "INSERT INTO crash_groups (number, product, signature) VALUES ($1, '', $1)",
		       sql_int(group));
	db_run(db,
	       "INSERT INTO crashes (number, id, received, crashed_at, state)"
	       " VALUES ($1, $1, 0, 0, 'processed')",
	       sql_int(CRASHES));
	for (uint32_t crash = 1; crash <= CRASHES; crash++)
		ledger_write(db, crash, line_of(crash));
}

static void expect_figures(const struct ranked_group *ranked, const struct time_axis *axis)
{
	int64_t count = 0, previous_count = 0, timeline[MAX_TIMELINE_STEPS] = { 0 };
	uint64_t installations = 0;
	for (uint32_t crash = 1; crash <= CRASHES; crash++) {
		struct line line = line_of(crash);
		if (!line.is_held || line.group != ranked->group.number)
			continue;
		previous_count += line.crashed_at >= 2 * SINCE - NOW && line.crashed_at < SINCE;
		if (line.crashed_at < SINCE)
			continue;
		count++;
		timeline[(line.crashed_at - axis->start) / axis->step]++;
		installations |= UINT64_C(1) << line.installation;
	}
	assert_int_equal(ranked->figures.count, count);
	assert_int_equal(ranked->previous_count, previous_count);
	assert_int_equal(ranked->figures.installations, __builtin_popcountll(installations >> 1));
	assert_memory_equal(ranked->timeline, timeline, axis->count * sizeof *timeline);
}

TEST(a_ranking_is_the_same_wherever_its_notes_run_out)
{
	struct error err;
	struct db *db = db_open(":memory:", &err);
	assert_true(schema_migrate(db, &err));
	db_begin_write(db, false);
	fill_catalog(db);
	for (size_t max_notes = 0; max_notes < CRASHES + 50; max_notes += 31) {
		struct arena arena = { 0 };
		struct clause since = { search_field_named("since"),
					.period = { SINCE, INT64_MAX } };
		struct query query = { .clauses = &since, .count = 1, .arena = &arena, .now = NOW };
		struct ranking ranking = { &query, max_notes % (BY_LAST_SEEN + 1), .page.limit = 3,
					   .max_notes = max_notes };
		ranking_read(db, &ranking);
		assert_int_equal(ranking.page.count, 3);
		for (size_t i = 0; i < ranking.page.count; i++)
			expect_figures(&ranking.groups[i], &ranking.axis);
		arena_deinit(&arena);
	}
	assert_true(db_end(db, &err));
	db_close(db);
}

TEST(a_common_shape_outlasts_any_number_of_rare_ones)
{
	struct typical typical = { 0 };
	const uint32_t last = 200000;
	for (uint32_t crash = last; crash > 0; crash--)
		typical_add(&typical, &(struct hit){ .crash = crash,
						     .shape = crash % 1000 == 1 ? 0 : crash });
	assert_true(typical.contenders.count <= MAX_CONTENDERS);
	struct contender found = typical_finish(&typical, NULL);
	assert_int_equal(found.crash, last - 999);
	assert_int_equal(found.count, last / 1000);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(every_short_pattern_matches_as_in_a_shell),
		cmocka_unit_test(chances_are_those_of_the_hypergeometric_distribution),
		cmocka_unit_test(a_redacted_query_names_nobody),
		cmocka_unit_test(a_ranking_is_the_same_wherever_its_notes_run_out),
		cmocka_unit_test(a_common_shape_outlasts_any_number_of_rare_ones),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
