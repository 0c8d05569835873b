// What every lookup rests on, against the obvious slow way.
#include "base/sort.h"
#include "base/spans.h"
#include "tests/unit/dice.h"
#include "unwind/index/address_map.h"

#define ROUNDS 300
#define EXTENT 200

static const struct span *owner_of(const struct span *spans, size_t count, uint32_t point)
{
	const struct span *best = NULL;
	for (size_t i = 0; i < count; i++) {
		const struct span *s = &spans[i];
		if (point < s->start || point >= s->end)
			continue;
		if (!best || s->rank > best->rank ||
		    (s->rank == best->rank && s->start > best->start))
			best = s; // values rise with i, so a tie stays with the lower
	}
	return best;
}

TEST(flattening_gives_each_point_to_its_owner)
{
	for (uint64_t round = 0, dice = 1; round < ROUNDS; round++) {
		struct span given[40];
		size_t count = roll(&dice, COUNT_OF(given));
		span_list flat = { 0 };
		for (uint32_t i = 0; i < count; i++) {
			given[i] = (struct span){ .start = roll(&dice, EXTENT), .value = i };
			given[i].end = given[i].start + roll(&dice, 50);
			given[i].rank = roll(&dice, 3);
			vector_push(&flat, given[i]);
		}
		spans_flatten(&flat);
		for (size_t i = 1; i < flat.count; i++)
			assert_true(flat.items[i - 1].end <= flat.items[i].start);
		for (uint32_t point = 0; point < 2 * EXTENT; point++) {
			const struct span *expected = owner_of(given, count, point);
			const struct span *found = owner_of(flat.items, flat.count, point);
			assert_int_equal(found ? found->value : UINT32_MAX,
					 expected ? expected->value : UINT32_MAX);
		}
		vector_deinit(&flat);
	}
}

struct numbered_key {
	uint32_t number, key, spare;
};

static int by_key_then_number(const void *left, const void *right)
{
	const struct numbered_key *a = left, *b = right;
	return COMPARE(a->key, b->key) ?: COMPARE(a->number, b->number);
}

TEST(sorting_by_a_key_keeps_equal_ones_in_order)
{
	for (uint64_t round = 0, dice = 1; round < ROUNDS; round++) {
		VECTOR(struct numbered_key) items = { 0 }, expected = { 0 };
		VECTOR(uint32_t) keys = { 0 };
		for (uint32_t i = 0; i < round; i++) {
			bool strays = roll(&dice, 4) < round % 5; // from never to always
			uint32_t key = (strays ? roll(&dice, i + 1) : i / 2) << round % 24;
			vector_push(&items, (struct numbered_key){ i, key, 0 });
			vector_push(&expected, (struct numbered_key){ i, key, 0 });
			vector_push(&keys, key);
		}
		vector_sort_by(&items, key);
		vector_sort_numbers(&keys);
		vector_sort(&expected, by_key_then_number);
		for (size_t i = 0; i < expected.count; i++) {
			assert_int_equal(items.items[i].number, expected.items[i].number);
			assert_int_equal(keys.items[i], expected.items[i].key);
		}
		vector_deinit(&items);
		vector_deinit(&expected);
		vector_deinit(&keys);
	}
}

TEST(an_address_map_finds_the_last_entry_at_or_below)
{
	for (uint64_t round = 0, dice = 1; round < ROUNDS; round++) {
		uint32_t offsets[500] = { 0 }, count = (uint32_t)round % COUNT_OF(offsets);
		for (uint32_t i = 0, at = 0; i < count; i++)
			offsets[i] = at += 1 + roll(&dice, 1u << roll(&dice, 1 + round % 23));
		struct buffer bytes = { 0 };
		address_map_write(&bytes, offsets, count);
		struct address_map map;
		assert_true(address_map_open(&map, buffer_bytes(&bytes)));
		for (uint32_t i = 0; i < count; i++) {
			assert_int_equal(address_map_offset(&map, i), offsets[i]);
			assert_int_equal(address_map_find(&map, offsets[i]), i);
			assert_int_equal(address_map_find(&map, offsets[i] - 1),
					 i ? i - 1 : NOT_IN_MAP);
		}
		assert_int_equal(address_map_find(&map, UINT32_MAX),
				 count ? count - 1 : NOT_IN_MAP);
		assert_false(address_map_open(&map,
					      bytes_clip(buffer_bytes(&bytes), 0, bytes.size - 1)));
		buffer_deinit(&bytes);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(flattening_gives_each_point_to_its_owner),
		cmocka_unit_test(sorting_by_a_key_keeps_equal_ones_in_order),
		cmocka_unit_test(an_address_map_finds_the_last_entry_at_or_below),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
