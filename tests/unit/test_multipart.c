#include "api/multipart.h"
#include "tests/unit/unit.h"

#define TYPE "multipart/form-data; charset=utf-8; boundary=\"xy--\""

// The events are spelled out as "preamble<name>content<name|filename>content".
static bool note_part(void *out, struct bytes name, const struct bytes *filename, struct error *err)
{
	(void)err;
	buffer_byte(out, '<');
	buffer_append(out, name.data, name.size);
	if (filename) {
		buffer_byte(out, '|');
		buffer_append(out, filename->data, filename->size);
	}
	buffer_byte(out, '>');
	return true;
}

static bool note_content(void *out, struct bytes piece, struct error *err)
{
	(void)err;
	buffer_append(out, piece.data, piece.size);
	return true;
}

// Returns whether the form was damaged.
static bool parse_in_pieces(struct bytes body, size_t piece_size, struct buffer *events)
{
	struct multipart parser;
	struct multipart_handler handler = { note_part, note_content, events };
	struct error err;
	assert_true(multipart_init(&parser, TYPE, handler, &err));
	for (size_t at = 0; at < body.size; at += piece_size) {
		assert_true(multipart_feed(&parser, bytes_clip(body, at, piece_size), &err));
		assert_true(parser.held.size <= 8 * KIB);
	}
	assert_true(multipart_finish(&parser, &err));
	multipart_deinit(&parser);
	return parser.damage != NULL;
}

// However the network cuts a body up, it must read the same.
static void expect(struct bytes body, struct bytes expected, bool damaged)
{
	for (size_t piece_size = 1; piece_size <= body.size; piece_size += 1 + piece_size / 128) {
		struct buffer events = { 0 };
		assert_int_equal(parse_in_pieces(body, piece_size, &events), damaged);
		assert_bytes_equal(buffer_bytes(&events), expected);
		buffer_deinit(&events);
	}
}

TEST(fields_and_files_are_told_apart)
{
	expect(BYTES("--xy--\r\nContent-Disposition: form-data; name=\"prod\"\r\n\r\nDemo\r\n"
		     "--xy--\r\ncontent-type: a/b\r\ncontent-disposition: form-data;"
		     " filename=\"a;b.dmp\"; name=dump\r\n\r\nMD\0MP\r\n\r\n"
		     "--xy--\r\nContent-Disposition: form-data; name=\"e\"; "
		     "filename=\"\"\r\n\r\n\r\n"
		     "--xy----\r\n"),
	       BYTES("<prod>Demo<dump|a;b.dmp>MD\0MP\r\n<e|>"), false);
}

TEST(what_only_resembles_a_boundary_is_content)
{
	expect(BYTES("--xy--\r\n\r\n--xy--z \r\n--xy--z\r\n--xy-\r\n--xy---\r\r\n--xy----"),
	       BYTES("<>--xy--z \r\n--xy--z\r\n--xy-\r\n--xy---\r"), false);
}

TEST(a_preamble_padding_and_an_epilogue_are_allowed)
{
	expect(BYTES("hello\r\n--xy-- \t\r\nContent-Disposition: form-data; name=a\r\n\r\n1\r\n"
		     "--xy----\r\n--xy--\r\n\r\nignored"),
	       BYTES("hello<a>1"), false);
}

TEST(names_lose_only_the_escapes_that_senders_add)
{
	expect(BYTES("--xy--\r\nContent-Disposition: form-data; name=\"a%22%0a%25%41%\";"
		     " filename=\"C:\\x\\\"\r\n\r\n\r\n--xy----"),
	       BYTES("<a\"\n%%41%|C:\\x\\>"), false);
}

TEST(a_damaged_form_loses_no_content)
{
	expect(BYTES("no boundary at all"), BYTES("no boundary at all"), true);
	expect(BYTES("--xy--\r\n\r\ncut short\r\n--x"), BYTES("<>cut short\r\n--x"), true);
	expect(BYTES("--xy--\r\nContent-Dis"), BYTES("<unparsed|unparsed>\r\nContent-Dis"), true);
}

TEST(an_endless_head_is_not_held)
{
	struct buffer body = { 0 }, expected = { 0 };
	buffer_printf(&body, "--xy--\r\n%9000s\r\n--xy--\r\n\r\nnext\r\n--xy----", "x");
	buffer_printf(&expected, "<unparsed|unparsed>\r\n%9000s<>next", "x");
	expect(buffer_bytes(&body), buffer_bytes(&expected), true);
	buffer_deinit(&body);
	buffer_deinit(&expected);
}

TEST(a_boundary_is_required)
{
	struct multipart parser;
	struct multipart_handler handler = { 0 };
	struct error err;
	assert_false(multipart_init(&parser, "multipart/form-data", handler, &err));
	assert_false(multipart_init(&parser, "multipart/form-data; xboundary=a", handler, &err));
	assert_false(multipart_init(&parser, "multipart/form-data; boundary=\"", handler, &err));
	assert_int_equal(err.code, ERR_INVALID);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(fields_and_files_are_told_apart),
		cmocka_unit_test(what_only_resembles_a_boundary_is_content),
		cmocka_unit_test(a_preamble_padding_and_an_epilogue_are_allowed),
		cmocka_unit_test(names_lose_only_the_escapes_that_senders_add),
		cmocka_unit_test(a_damaged_form_loses_no_content),
		cmocka_unit_test(an_endless_head_is_not_held),
		cmocka_unit_test(a_boundary_is_required),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
