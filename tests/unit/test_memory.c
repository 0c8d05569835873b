#include "base/arena.h"
#include "base/buffer.h"
#include "base/vector.h"
#include "tests/unit/unit.h"

#include <stdalign.h>

TEST(arena_memory_is_zeroed_aligned_and_apart)
{
	struct arena arena = { 0 };
	uint8_t *blocks[200];
	for (size_t i = 0; i < COUNT_OF(blocks); i++) {
		blocks[i] = arena_array(&arena, i * i + 1, 1);
		assert_int_equal((uintptr_t)blocks[i] % alignof(max_align_t), 0);
		assert_int_equal(blocks[i][0] | blocks[i][i * i], 0);
		memset(blocks[i], (int)i, i * i + 1);
	}
	for (size_t i = 0; i < COUNT_OF(blocks); i++)
		assert_true(blocks[i][0] == i && blocks[i][i * i] == i);
	arena_deinit(&arena);
}

TEST(arena_refuses_a_size_that_overflows)
{
	struct arena arena = { 0 };
	assert_null(arena_array(&arena, SIZE_MAX / 2 + 2, 2));
	assert_null(arena_array(&arena, SIZE_MAX, 1));
	assert_true(arena.failed);
	assert_non_null(arena_array(&arena, 0, 8));
	arena_deinit(&arena);
}

TEST(arena_keeps_its_budget_and_has_it_again_after_release)
{
	struct arena arena = { .budget = 64 * KIB };
	for (int round = 0; round < 2; round++) {
		size_t count = 0;
		while (count < 100 && arena_array(&arena, 1, KIB))
			count++;
		assert_int_equal(count, 64);
		assert_true(arena.failed);
		assert_string_equal(arena_printf(&arena, "%d", 7), "");
		arena_deinit(&arena);
		assert_false(arena.failed);
	}
}

TEST(arena_strings_are_terminated_copies)
{
	struct arena arena = { 0 };
	assert_string_equal(arena_string(&arena, bytes_clip(BYTES("abcdef"), 1, 3)), "bcd");
	assert_string_equal(arena_string(&arena, (struct bytes){ 0 }), "");
	assert_int_equal(strlen(arena_printf(&arena, "%100000d", 1)), 100000);
	arena_deinit(&arena);
}

TEST(buffer_keeps_its_contents_as_it_grows)
{
	struct buffer b = { 0 };
	assert_string_equal(buffer_string(&b), "");
	for (int i = 0; i < 10000; i++)
		buffer_printf(&b, "%04d", i);
	assert_int_equal(strlen(buffer_string(&b)), 40000);
	assert_bytes_equal(bytes_clip(buffer_bytes(&b), 4 * 1234, 8), BYTES("12341235"));
	buffer_deinit(&b);
}

TEST(buffer_aligns_with_zeros)
{
	struct buffer b = { 0 };
	buffer_text(&b, "abcde");
	buffer_align(&b, 4);
	buffer_align(&b, 8);
	assert_bytes_equal(buffer_bytes(&b), BYTES("abcde\0\0\0"));
	buffer_deinit(&b);
}

TEST(buffer_remembers_failure)
{
	struct buffer b = { 0 };
	buffer_text(&b, "kept");
	assert_null(buffer_reserve(&b, SIZE_MAX - 1));
	assert_bytes_equal(buffer_bytes(&b), BYTES("kept"));
	buffer_text(&b, "more");
	assert_true(b.failed);
	buffer_deinit(&b);
}

static int ascending(const void *a, const void *b)
{
	return COMPARE(*(const int *)a, *(const int *)b);
}

TEST(vector_grows_sorts_and_iterates)
{
	VECTOR(int) numbers = { 0 };
	vector_sort(&numbers, ascending);
	vector_each(number, &numbers)
		fail();
	for (int i = 999; i >= 0; i--)
		assert_true(vector_push(&numbers, i));
	vector_sort(&numbers, ascending);
	int expected = 0;
	vector_each(number, &numbers)
		assert_int_equal(*number, expected++);
	assert_int_equal(expected, 1000);
	vector_deinit(&numbers);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(arena_memory_is_zeroed_aligned_and_apart),
		cmocka_unit_test(arena_refuses_a_size_that_overflows),
		cmocka_unit_test(arena_keeps_its_budget_and_has_it_again_after_release),
		cmocka_unit_test(arena_strings_are_terminated_copies),
		cmocka_unit_test(buffer_keeps_its_contents_as_it_grows),
		cmocka_unit_test(buffer_aligns_with_zeros),
		cmocka_unit_test(buffer_remembers_failure),
		cmocka_unit_test(vector_grows_sorts_and_iterates),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
