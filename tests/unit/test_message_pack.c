#include "tests/unit/unit.h"
#include "unwind/snapshot/message_pack.h"

#include <stdlib.h>

static void assert_reads_as(struct bytes packed, const char *expected, bool is_whole)
{
	bool was_whole;
	json_t *values = message_pack_read(packed, &was_whole);
	char *text = json_dumps(values, JSON_COMPACT);
	assert_string_equal(text, expected);
	assert_int_equal(was_whole, is_whole);
	free(text);
	json_decref(values);
}

TEST(every_form_of_a_number_is_read)
{
	assert_reads_as(BYTES("\x00\x7f\xe0\xff"), "[0,127,-32,-1]", true);
	assert_reads_as(BYTES("\xcc\xff\xcd\1\0\xce\1\0\0\0\xcf\0\0\0\1\0\0\0\0"),
			"[255,256,16777216,4294967296]", true);
	assert_reads_as(BYTES("\xd0\x80\xd1\xff\0\xd2\0\0\0\1\xd3\xff\xff\xff\xff\0\0\0\0"),
			"[-128,-256,1,-4294967296]", true);
	assert_reads_as(BYTES("\xca\x3f\xc0\0\0\xcb\xc0\4\0\0\0\0\0\0\xca\x7f\x80\0\0"),
			"[1.5,-2.5,null]", true);
	assert_reads_as(BYTES("\xcf\x80\0\0\0\0\0\0\0"), "[9.2233720368547758e18]", true);
}

TEST(every_form_of_a_string_a_list_and_a_map_is_read)
{
	assert_reads_as(BYTES("\xa1w\xd9\1x\xda\0\1y\xdb\0\0\0\1z"), "[\"w\",\"x\",\"y\",\"z\"]",
			true);
	assert_reads_as(BYTES("\x91\xc0\xdc\0\1\xc2\xdd\0\0\0\1\xc3"), "[[null],[false],[true]]",
			true);
	assert_reads_as(BYTES("\x82\xa1k\1\2\3\xde\0\1\xa1m\x80\xdf\0\0\0\0"),
			"[{\"k\":1},{\"m\":{}},{}]", true);
}

TEST(what_json_cannot_hold_is_passed_over)
{
	assert_reads_as(BYTES("\xc4\1x\xc5\0\1x\xc7\1tx\xd4tx\xd6txxxx\7"),
			"[null,null,null,null,null,7]", true);
}

TEST(damage_costs_the_value_that_it_is_in_and_those_after)
{
	assert_reads_as(BYTES("\1\x92\2\xc1\3"), "[1]", false);
	assert_reads_as(BYTES("\1\xdd\xff\xff\xff\xff\2"), "[1]", false);
	assert_reads_as(BYTES("\1\xdb\xff\xff\xff\xffx"), "[1]", false);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(every_form_of_a_number_is_read),
		cmocka_unit_test(every_form_of_a_string_a_list_and_a_map_is_read),
		cmocka_unit_test(what_json_cannot_hold_is_passed_over),
		cmocka_unit_test(damage_costs_the_value_that_it_is_in_and_those_after),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
