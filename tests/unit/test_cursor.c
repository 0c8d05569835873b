#include "base/buffer.h"
#include "base/cursor.h"
#include "tests/unit/unit.h"

TEST(integers_of_any_width_and_either_order)
{
	struct bytes data = BYTES("\x01\x02\x83\x04\x05\x06\x07\x88");
	struct cursor little = cursor_over(data, false), big = cursor_over(data, true);
	assert_int_equal(cursor_uint(&little, 3), 0x830201);
	assert_int_equal(cursor_uint(&big, 3), 0x010283);
	cursor_seek(&little, 0);
	cursor_seek(&big, 0);
	assert_int_equal(cursor_u64(&little), 0x8807060504830201);
	assert_int_equal(cursor_u64(&big), 0x0102830405060788);
	cursor_seek(&little, 1);
	assert_int_equal(cursor_int(&little, 2), 0x8302 - 0x10000);
	assert_false(little.failed || big.failed);
}

TEST(failure_is_final)
{
	struct cursor c = cursor_over(BYTES("abc"), false);
	assert_int_equal(cursor_u32(&c), 0);
	assert_true(c.failed);
	assert_false(cursor_more(&c));
	cursor_seek(&c, 0);
	assert_int_equal(cursor_u8(&c), 0);
	assert_string_equal(cursor_string(&c), "");
}

TEST(hostile_sizes_do_not_wrap)
{
	struct bytes data = BYTES("0123456789abcdef");
	struct cursor c = cursor_at(data, 2, false);
	assert_int_equal(cursor_bytes(&c, UINT64_MAX - 1).size, 0);
	assert_true(c.failed);
	assert_true(cursor_at(data, 17, false).failed);
	assert_false(cursor_at(data, 16, false).failed);
	for (size_t width = 0; width <= 9; width += 9) {
		c = cursor_over(data, false);
		cursor_uint(&c, width);
		assert_true(c.failed);
	}
	assert_bytes_equal(bytes_clip(data, 14, UINT64_MAX), BYTES("ef"));
	assert_int_equal(bytes_clip(data, UINT64_MAX, 2).size, 0);
}

TEST(a_part_fails_alone)
{
	struct cursor whole = cursor_at(BYTES("abcdef"), 1, false);
	struct cursor part = cursor_part(&whole, 2);
	assert_int_equal(part.pos, 1);
	assert_int_equal(cursor_u8(&part), 'b');
	cursor_u16(&part);
	assert_true(part.failed);
	assert_int_equal(cursor_u8(&whole), 'd');
	assert_true(cursor_part(&whole, 3).failed);
	assert_true(whole.failed);
}

TEST(leb128_as_dwarf_defines_it)
{
	struct cursor c = cursor_over(BYTES("\xb9\x64\x7e\x80\x7f\xff\x00\x81\x80\x00"), false);
	assert_int_equal(cursor_uleb(&c), 12857);
	assert_int_equal(cursor_sleb(&c), -2);
	assert_int_equal(cursor_sleb(&c), -128);
	assert_int_equal(cursor_sleb(&c), 127);
	assert_int_equal(cursor_uleb(&c), 1); // padded
	assert_false(c.failed || cursor_more(&c));
}

TEST(leb128_round_trips_around_every_power_of_two)
{
	struct buffer b = { 0 };
	for (unsigned bit = 0; bit < 64; bit++) {
		uint64_t power = UINT64_C(1) << bit;
		uint64_t values[] = { power - 1, power, -power, -power - 1 };
		for (size_t i = 0; i < COUNT_OF(values); i++) {
			b.size = 0;
			buffer_uleb(&b, values[i]);
			buffer_sleb(&b, (int64_t)values[i]);
			struct cursor c = cursor_over(buffer_bytes(&b), false);
			assert_int_equal(cursor_uleb(&c), values[i]);
			assert_int_equal(cursor_sleb(&c), values[i]);
			assert_false(c.failed || cursor_more(&c));
		}
	}
	buffer_deinit(&b);
}

TEST(leb128_must_end)
{
	uint8_t endless[64] = { 0 };
	memset(endless, 0x80, sizeof endless - 1);
	for (size_t size = 1; size <= sizeof endless; size++) {
		struct cursor c = cursor_over((struct bytes){ endless, size }, false);
		cursor_uleb(&c);
		assert_true(c.failed);
	}
}

TEST(strings_must_end_inside_their_bytes)
{
	struct bytes table = BYTES("one\0two");
	struct cursor c = cursor_over(table, false);
	assert_string_equal(cursor_string(&c), "one");
	assert_string_equal(cursor_string(&c), "");
	assert_true(c.failed);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(integers_of_any_width_and_either_order),
		cmocka_unit_test(failure_is_final),
		cmocka_unit_test(hostile_sizes_do_not_wrap),
		cmocka_unit_test(a_part_fails_alone),
		cmocka_unit_test(leb128_as_dwarf_defines_it),
		cmocka_unit_test(leb128_round_trips_around_every_power_of_two),
		cmocka_unit_test(leb128_must_end),
		cmocka_unit_test(strings_must_end_inside_their_bytes),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
