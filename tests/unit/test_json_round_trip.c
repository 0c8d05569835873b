// Random documents, written by our writer and read by jansson.
#include "tests/unit/dice.h"

#include "base/json_writer.h"

#include <inttypes.h>
#include <jansson.h>

static json_t *write_value(struct json_writer *w, unsigned depth);

// Some members are taken back, as those of a report are when they do not fit.
static json_t *write_container(struct json_writer *w, unsigned depth, bool is_object)
{
	json_t *container = is_object ? json_object() : json_array();
	(is_object ? jw_object : jw_array)(w, NULL);
	for (size_t left = dice_below(8); left > 0; left--) {
		struct jw_mark mark = jw_mark(w);
		struct buffer key = { 0 };
		dice_text(&key, dice_below(20));
		buffer_printf(&key, "/%zu", left);
		if (is_object)
			jw_key(w, buffer_string(&key));
		json_t *value = write_value(w, depth - 1);
		if (!jw_keep_within(w, mark, dice_below(5) ? SIZE_MAX : 0))
			json_decref(value);
		else if (is_object)
			json_object_set_new(container, buffer_string(&key), value);
		else
			json_array_append_new(container, value);
		buffer_deinit(&key);
	}
	(is_object ? jw_end_object : jw_end_array)(w);
	return container;
}

static json_t *write_text(struct json_writer *w)
{
	struct buffer text = { 0 };
	dice_text(&text, dice_below(100));
	jw_text(w, NULL, buffer_bytes(&text));
	json_t *value = json_string(buffer_string(&text));
	buffer_deinit(&text);
	return value;
}

// Returns what it should be read as.
static json_t *write_value(struct json_writer *w, unsigned depth)
{
	uint64_t number = dice_number();
	unsigned digits = 1 + (unsigned)dice_below(16);
	switch (dice_below(depth ? 9 : 5)) {
	case 0:
		jw_null(w, NULL);
		return json_null();
	case 1:
		jw_bool(w, NULL, number & 1);
		return json_boolean(number & 1);
	case 2:
		jw_uint(w, NULL, number >> 1);
		return json_integer((json_int_t)(number >> 1));
	case 3:
		jw_hex(w, NULL, number, digits);
		return json_sprintf("0x%0*" PRIx64, digits, number);
	case 4:
		return write_text(w);
	default:
		return write_container(w, depth, number & 1);
	}
}

static void try_a_document(void)
{
	struct buffer out = { 0 };
	json_t *written = write_value(&(struct json_writer){ .out = &out }, 4);
	json_t *read = json_loads(buffer_string(&out), JSON_DECODE_ANY, NULL);
	assert_true(json_equal(written, read));
	json_decref(written);
	json_decref(read);
	buffer_deinit(&out);
}

TEST(any_document_is_read_as_it_was_written)
{
	try_seeds(1000, try_a_document);
}

int main(void)
{
	const struct CMUnitTest tests[] = { seeded_test(any_document_is_read_as_it_was_written) };
	return cmocka_run_group_tests(tests, NULL, NULL);
}
