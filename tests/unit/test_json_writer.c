#include "base/json_writer.h"
#include "tests/unit/unit.h"

#include <jansson.h>

TEST(commas_fall_between_values)
{
	struct buffer out = { 0 };
	struct json_writer w = { .out = &out };
	jw_object(&w, NULL);
	jw_array(&w, "list");
	jw_object(&w, NULL);
	jw_end_object(&w);
	jw_bool(&w, NULL, true);
	jw_string(&w, NULL, NULL);
	jw_end_array(&w);
	jw_key(&w, "a\"b");
	jw_raw(&w, NULL, BYTES("[1]"));
	jw_time(&w, "at", 0);
	jw_end_object(&w);
	assert_string_equal(buffer_string(&out), "{\"list\":[{},true,null],\"a\\\"b\":[1],"
						 "\"at\":\"1970-01-01T00:00:00Z\"}");
	buffer_deinit(&out);
}

TEST(numbers_at_their_extremes)
{
	struct buffer out = { 0 };
	struct json_writer w = { .out = &out };
	jw_uint(&w, NULL, 0);
	jw_uint(&w, NULL, UINT64_MAX);
	jw_hex(&w, NULL, 0, 0);
	jw_hex(&w, NULL, 0x2a, 8);
	jw_hex(&w, NULL, UINT64_MAX, 8);
	assert_string_equal(buffer_string(&out),
			    "0,18446744073709551615,\"0x0\",\"0x0000002a\",\"0xffffffffffffffff\"");
	buffer_deinit(&out);
}

TEST(any_two_bytes_make_a_string_that_jansson_reads_back)
{
	struct buffer out = { 0 };
	for (unsigned pair = 0; pair <= UINT16_MAX; pair++) {
		uint8_t text[] = { (uint8_t)(pair >> 8), (uint8_t)pair };
		out.size = 0;
		jw_text(&(struct json_writer){ .out = &out }, NULL, (struct bytes){ text, 2 });
		json_t *read =
			json_loads(buffer_string(&out), JSON_DECODE_ANY | JSON_ALLOW_NUL, NULL);
		json_t *original = json_stringn((const char *)text, 2); // NULL unless it is UTF-8
		assert_non_null(read);
		assert_true(original ? json_equal(read, original)
				     : json_string_length(read) > sizeof text);
		json_decref(read);
		json_decref(original);
	}
	buffer_deinit(&out);
}

// Text is checked 16 bytes at a time, and its end twice.
TEST(a_special_byte_is_escaped_wherever_it_lies)
{
	static const struct {
		char byte;
		const char *written;
	} specials[] = { { '"', "\\\"" },
			 { '\\', "\\\\" },
			 { 0x1f, "\\u001f" },
			 { 0x7f, "\\u007f" },
			 { (char)0xff, "\xef\xbf\xbd" },
			 { '~', "~" },
			 { ' ', " " } };
	static const char plain[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ";
	struct buffer out = { 0 }, expected = { 0 };
	for (size_t i = 0; i < COUNT_OF(specials); i++) {
		for (int size = 1; size < (int)sizeof plain; size++) {
			for (int at = 0; at < size; at++) {
				char text[sizeof plain];
				memcpy(text, plain, sizeof plain);
				text[at] = specials[i].byte;
				out.size = expected.size = 0;
				jw_put_text(&out,
					    (struct bytes){ (const uint8_t *)text, (size_t)size });
				buffer_printf(&expected, "\"%.*s%s%.*s\"", at, plain,
					      specials[i].written, size - at - 1, plain + at + 1);
				assert_bytes_equal(buffer_bytes(&out), buffer_bytes(&expected));
			}
		}
	}
	buffer_deinit(&out);
	buffer_deinit(&expected);
}

TEST(every_hex_digit_is_right_in_every_place)
{
	struct buffer out = { 0 }, expected = { 0 };
	for (uint64_t digit = 0; digit < 16; digit++) {
		for (unsigned place = 0; place < 16; place++) {
			for (unsigned width = 1; width <= 16; width++) {
				out.size = expected.size = 0;
				jw_put_hex(&out, digit << 4 * place, width);
				buffer_printf(&expected, "\"0x%0*jx\"", (int)width,
					      (uintmax_t)digit << 4 * place);
				assert_bytes_equal(buffer_bytes(&out), buffer_bytes(&expected));
			}
		}
	}
	buffer_deinit(&out);
	buffer_deinit(&expected);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(commas_fall_between_values),
		cmocka_unit_test(numbers_at_their_extremes),
		cmocka_unit_test(any_two_bytes_make_a_string_that_jansson_reads_back),
		cmocka_unit_test(a_special_byte_is_escaped_wherever_it_lies),
		cmocka_unit_test(every_hex_digit_is_right_in_every_place),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
