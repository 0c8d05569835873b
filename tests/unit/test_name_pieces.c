// Long names go into an index in pieces, and must come out whole.
#include "tests/unit/dice.h"
#include "unwind/include/serving.h"
#include "unwind/index/index.h"
#include "unwind/index/name_pieces.h"

#include <stdlib.h>

#define FUNCTIONS 2500 // more than one batch
#define TYPES 20

static void append_letters(struct buffer *out, uint64_t dice, size_t count)
{
	while (count-- > 0)
		buffer_byte(out, (uint8_t)('a' + roll(&dice, 26)));
}

// Each is different, and has from none to too many of a few long types.
static struct bytes make_name(struct buffer *name, unsigned number)
{
	name->size = 0;
	buffer_printf(name, "f%u<", number);
	uint64_t dice = number;
	for (unsigned left = number % 16; left > 0; left--) {
		uint32_t type = roll(&dice, TYPES);
		append_letters(name, type, 20 + 30 * type);
	}
	return bytes_clip(buffer_bytes(name), 0, UNSPOOL_MAX_NAME_SIZE);
}

// Each function has the next one inlined. Returns the size of all the names.
static size_t write_sym_file(struct buffer *text)
{
	struct buffer name = { 0 };
	size_t total = 0;
	buffer_text(text,
		    "MODULE Linux x86_64 0123456789ABCDEF0123456789ABCDEF0 app\nFILE 0 a.cc\n");
	for (unsigned i = 0; i < FUNCTIONS; i++) {
		struct bytes callee = make_name(&name, i + 1);
		buffer_printf(text, "INLINE_ORIGIN %u %.*s\n", i, (int)callee.size, callee.data);
	}
	for (unsigned i = 0; i < FUNCTIONS; i++) {
		struct bytes own = make_name(&name, i);
		buffer_printf(text, "FUNC %x 10 0 %.*s\nINLINE 0 7 0 %u %x 10\n%x 10 9 0\n", 16 * i,
			      (int)own.size, own.data, i, 16 * i, 16 * i);
		total += own.size;
	}
	buffer_deinit(&name);
	return total;
}

static struct index *build(const struct buffer *text, unsigned threads, struct buffer *out)
{
	struct bytes file = buffer_bytes(text);
	struct error err;
	assert_true(unspool_build_index(&file, 1, threads, out, &err));
	struct index *index = unspool_open_index(buffer_bytes(out), &err);
	assert_non_null(index);
	return index;
}

TEST(an_index_is_far_smaller_than_its_names_and_gives_them_back)
{
	struct buffer text = { 0 }, alone = { 0 }, shared = { 0 }, name = { 0 }, written = { 0 };
	size_t total = write_sym_file(&text);
	struct index *index = build(&text, 1, &alone);
	assert_true(alone.size < total / 4);
	for (unsigned i = 0; i < FUNCTIONS; i++) {
		struct arena arena = { 0 };
		struct symbol symbol;
		index_symbol(index, 16 * i, &arena, &symbol);
		assert_int_equal(symbol.inline_count, 1);
		assert_bytes_equal(symbol.place.function, make_name(&name, i));
		assert_bytes_equal(symbol.inlines[0].function, make_name(&name, i + 1));
		assert_int_equal(symbol.place.function.data[symbol.place.function.size], 0);
		arena_deinit(&arena);
	}

	unspool_close_index(build(&text, 3, &shared));
	assert_bytes_equal(buffer_bytes(&shared), buffer_bytes(&alone));
	assert_true(unspool_write_breakpad(index, "app", (struct bytes){ 0 }, &written,
					   &(struct error){ 0 }));
	assert_bytes_equal(buffer_bytes(&written), buffer_bytes(&text));

	unspool_close_index(index);
	struct buffer *all[] = { &text, &alone, &shared, &name, &written };
	for (size_t i = 0; i < COUNT_OF(all); i++)
		buffer_deinit(all[i]);
}

// Packs a name, other text, and the name again. Returns where that ends.
static size_t pack_twice(struct buffer *out, struct bytes name, size_t between)
{
	struct name_packer packer = { 0 };
	name_pack(&packer, name, out);
	append_letters(out, 1, between);
	name_pack(&packer, name, out);
	name_packer_deinit(&packer);
	size_t end = out->size;
	buffer_append(out, (uint8_t[PIECE_STRIDE]){ 0 }, PIECE_STRIDE);
	return end;
}

TEST(a_repeat_that_is_out_of_reach_is_stored_again)
{
	struct buffer name = { 0 };
	append_letters(&name, 7, UNSPOOL_MAX_NAME_SIZE);
	for (size_t between = MIB - 3 * name.size; between <= MIB; between += name.size / 2) {
		struct buffer out = { 0 };
		struct arena arena = { 0 };
		size_t end = pack_twice(&out, buffer_bytes(&name), between);
		bool is_plain = out.data[end - 1] == 0;
		assert_int_equal(is_plain, between >= MIB - name.size);
		assert_bytes_equal(
			is_plain ? bytes_clip(buffer_bytes(&out), end - 1 - name.size, name.size)
				 : name_spell(buffer_bytes(&out), end, &arena),
			buffer_bytes(&name));
		arena_deinit(&arena);
		buffer_deinit(&out);
	}
	buffer_deinit(&name);
}

// The copy is just large enough, so that a sanitizer sees any read past it.
TEST(damaged_pieces_stay_within_the_strings_and_the_limit)
{
	struct buffer name = { 0 }, out = { 0 };
	append_letters(&name, 7, 300);
	size_t end = pack_twice(&out, buffer_bytes(&name), 0);
	uint8_t *copy = malloc(out.size);
	for (uint64_t round = 0, dice = 1; round < 5000; round++) {
		memcpy(copy, out.data, out.size);
		copy[end - 1 - roll(&dice, 5)] = (uint8_t)roll(&dice, 256);
		struct arena arena = { 0 };
		size_t claimed = round % 4 ? end : roll(&dice, (uint32_t)out.size + 9);
		struct bytes spelled =
			name_spell((struct bytes){ copy, out.size }, claimed, &arena);
		assert_true(spelled.size <= UNSPOOL_MAX_NAME_SIZE);
		assert_true(!spelled.data || spelled.data[spelled.size] == 0);
		arena_deinit(&arena);
	}
	struct arena spent = { .budget = 1 };
	assert_null(name_spell(buffer_bytes(&out), end, &spent).data);
	assert_true(spent.failed);
	free(copy);
	buffer_deinit(&name);
	buffer_deinit(&out);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(an_index_is_far_smaller_than_its_names_and_gives_them_back),
		cmocka_unit_test(a_repeat_that_is_out_of_reach_is_stored_again),
		cmocka_unit_test(damaged_pieces_stay_within_the_strings_and_the_limit),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
