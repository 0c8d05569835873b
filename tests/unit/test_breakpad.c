// Indexing Breakpad files: in any order, cut anywhere, and with any byte changed.
#include "tests/unit/unit.h"

#include "unwind/index/index.h"

#include <stdlib.h>

#define HEAD "MODULE windows x86 0403020106050807090A0B0C0D0E0F101 app.pdb\r\n"

static const char rich[] =
	HEAD "INFO CODE_ID 45D35F6C2d000 app.exe\r\n"
	     "FILE 1 a.c\r\n"
	     "INLINE_ORIGIN 2 inner\r\n"
	     "FUNC 1000 20 4 outer\r\n"
	     "INLINE 0 7 1 2 1008 8\r\n"
	     "1000 20 9 1\r\n"
	     "PUBLIC m 2000 8 exported\r\n"
	     "STACK WIN 4 1000 20 3 0 4 0 0 0 1 $T0 .raSearch 8 @ = $eip $T0 ^ = $esp $T0 4 + =\r\n"
	     "STACK WIN 0 2000 10 0 0 8 4 4 0 0 1\r\n"
	     "STACK CFI INIT 3000 10 .cfa: $esp 4 + .ra: .cfa -4 + ^\r\n"
	     "STACK CFI 3001 .cfa: $esp 8 + $ebp: .cfa $eax * ^\r\n";

static void build(const struct bytes *files, size_t count, unsigned threads, struct buffer *out)
{
	struct error err;
	assert_true(unspool_build_index(files, count, threads, out, &err));
}

TEST(a_file_is_described_by_its_head)
{
	struct arena arena = { 0 };
	struct object_summary summary;
	struct error err;
	assert_true(unspool_describe(BYTES(rich), "x.sym", &arena, &summary, &err));
	assert_true(unspool_inspect(BYTES(rich), &arena, &summary, &err));
	assert_string_equal(summary.family, "debug:0403020106050807090A0B0C0D0E0F101");
	assert_string_equal(summary.code_id, "45d35f6c2d000");
	assert_string_equal(summary.keys[0], "name:app.pdb");
	assert_string_equal(summary.keys[1], "name:app.exe");
	assert_true(summary.has_unwind_tables && summary.has_names && summary.has_lines &&
		    summary.has_inlines);

	struct bytes poor = BYTES(HEAD "PUBLIC 10 0 f\nFUNC ?\n10 ?\nSTACK WIN ?\n");
	assert_true(unspool_inspect(poor, &arena, &summary, &err));
	assert_true(summary.has_names);
	assert_false(summary.has_unwind_tables || summary.has_lines || summary.has_inlines);
	arena_deinit(&arena);
}

TEST(only_a_whole_build_id_that_fits_joins_the_elf_files)
{
#define ID "0403020106050807090A0B0C0D0E0F100"
#define LINUX(id, code_id) "MODULE Linux x86_64 " id " app\nINFO CODE_ID " code_id
	static const char *const cases[][2] = {
		{ LINUX(ID, "0102030405060708090A0B0C0D0E0F10AABBCCDD\n"),
		  "code:0102030405060708090a0b0c0d0e0f10aabbccdd" },
		{ LINUX("040302010605080700000000000000000", "0102030405060708\n"),
		  "code:0102030405060708" },
		// As it is written for a big-endian module.
		{ LINUX("0102030405060708090A0B0C0D0E0F100",
			"0102030405060708090A0B0C0D0E0F10AABBCCDD\n"),
		  "code:0102030405060708090a0b0c0d0e0f10aabbccdd" },
		{ LINUX(ID, "0102030405060708090A0B0C0D0E0F10\n"), "debug:" ID },
		{ LINUX(ID, "0102030405060708090A0B0C0D0E0F10AABB"), "debug:" ID },
		{ LINUX(ID, "FF02030405060708090A0B0C0D0E0F10AABBCCDD\n"), "debug:" ID },
	};
	struct arena arena = { 0 };
	for (size_t i = 0; i < COUNT_OF(cases); i++) {
		struct object_summary summary;
		struct error err;
		assert_true(unspool_describe(bytes_of_string(cases[i][0]), "x", &arena, &summary,
					     &err));
		assert_string_equal(summary.family, cases[i][1]);
	}
	arena_deinit(&arena);
}

TEST(neither_order_nor_threads_change_the_index)
{
	const struct bytes files[] = {
		BYTES(rich),
		bytes_clip(BYTES(rich), 0, 200),
		BYTES(HEAD "PUBLIC 1000 0 one\nPUBLIC 1800 0 only_here\n?\n"),
		BYTES(HEAD "PUBLIC 1000 0 two\nPUBLIC 1800 0 also_here\n!\n"),
		BYTES("MODULE cut"),
	};
	struct buffer first = { 0 };
	build(files, COUNT_OF(files), 1, &first);
	for (unsigned order = 0; order < 5 * 4 * 3 * 2; order++) {
		struct bytes shuffled[COUNT_OF(files)] = { 0 };
		for (unsigned i = 0, left = order; i < COUNT_OF(files); left /= ++i) {
			shuffled[i] = shuffled[left % (i + 1)];
			shuffled[left % (i + 1)] = files[i];
		}
		struct buffer other = { 0 };
		build(shuffled, COUNT_OF(files), 1 + order % 3, &other);
		assert_bytes_equal(buffer_bytes(&other), buffer_bytes(&first));
		buffer_deinit(&other);
	}
	buffer_deinit(&first);
}

// Reads a copy that is just large enough, so that a sanitizer sees any read
// past it.
static bool has_name(struct bytes text, uint32_t offset, const char *name)
{
	uint8_t *copy = memcpy(malloc(text.size + !text.size), text.data ?: (void *)"", text.size);
	struct buffer out = { 0 };
	struct error err;
	bool found = false;
	if (unspool_build_index(&(struct bytes){ copy, text.size }, 1, 1, &out, &err)) {
		struct index *index = unspool_open_index(buffer_bytes(&out), &err);
		assert_non_null(index);
		struct arena names = { 0 };
		struct symbol symbol;
		index_symbol(index, offset, &names, &symbol);
		found = bytes_equal(symbol.place.function, bytes_of_string(name));
		arena_deinit(&names);
		unspool_close_index(index);
	}
	buffer_deinit(&out);
	free(copy);
	return found;
}

TEST(a_file_cut_anywhere_keeps_what_it_has)
{
	size_t needed = (size_t)(strstr(rich, "outer") - rich) + strlen("outer");
	for (size_t size = 0; size < sizeof rich; size++)
		assert_int_equal(has_name(bytes_clip(BYTES(rich), 0, size), 0x1008, "outer"),
				 size >= needed);
}

TEST(a_changed_byte_harms_no_earlier_line)
{
	size_t needed = (size_t)(strstr(rich, "STACK") - rich);
	for (size_t at = 0; at < sizeof rich - 1; at++) {
		for (const char *byte = "\n f9-:^=\xff"; *byte; byte++) {
			char changed[sizeof rich];
			memcpy(changed, rich, sizeof rich);
			changed[at] = *byte;
			bool found = has_name(BYTES(changed), 0x1008, "outer");
			assert_true(found || at < needed);
		}
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_file_is_described_by_its_head),
		cmocka_unit_test(only_a_whole_build_id_that_fits_joins_the_elf_files),
		cmocka_unit_test(neither_order_nor_threads_change_the_index),
		cmocka_unit_test(a_file_cut_anywhere_keeps_what_it_has),
		cmocka_unit_test(a_changed_byte_harms_no_earlier_line),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
