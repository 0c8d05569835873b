#include "base/text.h"
#include "tests/unit/unit.h"

#define BAD UTF8_REPLACEMENT

static void expect(void (*append)(struct buffer *, struct bytes), struct bytes text,
		   const char *expected)
{
	struct buffer out = { 0 };
	append(&out, text);
	assert_string_equal(buffer_string(&out), expected);
	buffer_deinit(&out);
}

TEST(invalid_utf8_is_repaired)
{
	expect(text_append_repaired, BYTES("aé€🧵\n"), "aé€🧵\n");
	expect(text_append_repaired, BYTES("\xc0\xaf"), BAD BAD);		  // overlong
	expect(text_append_repaired, BYTES("\xed\xa0\x80"), BAD BAD BAD);	  // a surrogate
	expect(text_append_repaired, BYTES("\xf4\x90\x80\x80"), BAD BAD BAD BAD); // too high
	expect(text_append_repaired, BYTES("\xe2\x82x\xe2"), BAD BAD "x" BAD);	  // cut short
}

TEST(printable_text_cannot_move_the_cursor)
{
	expect(text_append_printable, BYTES("\33[2J\r\n\0\x7f"), "\\x1b[2J\\x0d\\x0a\\x00\\x7f");
	expect(text_append_printable, BYTES("\xc2\x9b é \xe2\x80\xa8"), "\\u009b é \\u2028");
}

TEST(a_prefix_ends_between_characters)
{
	static const size_t sizes[] = { 0, 1, 1, 1, 1, 5, 5, 7, 7 };
	for (size_t limit = 0; limit < COUNT_OF(sizes); limit++)
		assert_int_equal(utf8_prefix(BYTES("a🧵é"), limit).size, sizes[limit]);
}

TEST(utf16_is_converted)
{
	struct arena arena = { 0 };
	assert_string_equal(text_from_utf16(&arena, BYTES("a\0\xac\x20\x3e\xd8\xf5\xdd"), false),
			    "a€🧵");
	assert_string_equal(text_from_utf16(&arena, BYTES("\0x\0\0\0y"), true), "x");
	assert_string_equal(text_from_utf16(&arena, BYTES("\x3e\xd8x\0y"), false), BAD "x");
	arena_deinit(&arena);
}

TEST(hex_both_ways)
{
	struct arena arena = { 0 };
	assert_string_equal(text_hex(&arena, BYTES("\0\xab\x10")), "00ab10");
	arena_deinit(&arena);
	uint64_t value;
	assert_true(text_parse_hex("0xFFFFffffFFFFffff", &value) && value == UINT64_MAX);
	assert_true(text_parse_hex("1a", &value) && value == 26);
	static const char *const bad[] = { "", "0x", "-1", " 1", "1g", "10000000000000000" };
	for (size_t i = 0; i < COUNT_OF(bad); i++)
		assert_false(text_parse_hex(bad[i], &value));
}

TEST(base_names_of_either_system)
{
	assert_string_equal(text_base_name("/usr/lib/libc.so.6"), "libc.so.6");
	assert_string_equal(text_base_name("C:\\Windows\\ntdll.dll"), "ntdll.dll");
	assert_string_equal(text_base_name("folder/"), "");
}

TEST(times_are_utc_or_empty)
{
	char text[TEXT_TIME_SIZE];
	text_time(text, 1769860800);
	assert_string_equal(text, "2026-01-31T12:00:00Z");
	text_time(text, INT64_MAX);
	assert_string_equal(text, "");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(invalid_utf8_is_repaired),
		cmocka_unit_test(printable_text_cannot_move_the_cursor),
		cmocka_unit_test(a_prefix_ends_between_characters),
		cmocka_unit_test(utf16_is_converted),
		cmocka_unit_test(hex_both_ways),
		cmocka_unit_test(base_names_of_either_system),
		cmocka_unit_test(times_are_utc_or_empty),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
