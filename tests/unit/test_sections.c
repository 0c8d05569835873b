#include "base/cursor.h"
#include "tests/unit/unit.h"
#include "unwind/objects/object.h"

#include <elf.h>
#include <sys/resource.h>
#include <zlib.h>

#define UNPACKED_SIZE (32 * MIB)

static size_t peak_memory(void)
{
	struct rusage usage;
	getrusage(RUSAGE_SELF, &usage);
	return (size_t)usage.ru_maxrss * KIB;
}

TEST(a_packed_section_is_held_once)
{
	static uint8_t zeros[UNPACKED_SIZE];
	static struct {
		Elf64_Chdr header;
		uint8_t stream[UNPACKED_SIZE / 100];
	} stored = { .header = { .ch_type = ELFCOMPRESS_ZLIB, .ch_size = UNPACKED_SIZE } };
	uLongf size = sizeof stored.stream;
	assert_int_equal(compress2(stored.stream, &size, zeros, sizeof zeros, Z_BEST_SPEED), Z_OK);
	struct object object = { .word_size = 8, .big_endian = HOST_BIG_ENDIAN };
	struct section section = {
		.name = ".debug_abbrev",
		.flags = SHF_COMPRESSED,
		.stored = { (const uint8_t *)&stored, sizeof stored.header + size },
	};

	struct arena arena = { 0 };
	struct bytes contents;
	size_t before = peak_memory();
	assert_true(section_contents(&object, &section, &arena, &contents, &(struct error){ 0 }));
	assert_in_range(peak_memory() - before, 0, UNPACKED_SIZE * 3 / 2);
	assert_int_equal(contents.size, UNPACKED_SIZE);
	assert_int_equal(memcmp(contents.data, zeros, UNPACKED_SIZE), 0);
	arena_deinit(&arena);
}

int main(void)
{
	const struct CMUnitTest tests[] = { cmocka_unit_test(a_packed_section_is_held_once) };
	return cmocka_run_group_tests(tests, NULL, NULL);
}
