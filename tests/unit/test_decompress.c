#include "base/buffer.h"
#include "base/decompress.h"
#include "base/file.h"
#include "tests/unit/unit.h"

#include <libdeflate.h>
#include <zstd.h>

enum format {
	GZIP,
	ZSTD,
	FORMAT_COUNT
};

// Long enough to come out in several pieces.
static uint8_t original[MIB];

static void append_compressed(struct buffer *out, enum format format)
{
	for (size_t i = 0; i < sizeof original; i++)
		original[i] = (uint8_t)(i * i >> 13);
	size_t room = 2 * sizeof original;
	uint8_t *end = buffer_reserve(out, room);
	if (format == ZSTD) {
		out->size += ZSTD_compress(end, room, original, sizeof original, 1);
		return;
	}
	struct libdeflate_compressor *gzip = libdeflate_alloc_compressor(1);
	out->size += libdeflate_gzip_compress(gzip, original, sizeof original, end, room);
	libdeflate_free_compressor(gzip);
}

// Checks that what comes out is the start of the original, and returns its size.
static size_t unpack(struct bytes input, uint64_t limit, enum error_code expected)
{
	struct bytes output;
	struct error err = { 0 };
	assert_int_equal(decompress_to_mapping(input, limit, 0, &output, &err),
			 expected == ERR_NONE);
	assert_int_equal(err.code, expected);
	size_t size = output.size;
	assert_memory_equal(output.data, original, min_u64(size, sizeof original));
	file_unmap(&output);
	return size;
}

TEST(the_limit_is_exact)
{
	for (enum format format = 0; format < FORMAT_COUNT; format++) {
		struct buffer packed = { 0 };
		append_compressed(&packed, format);
		assert_true(is_compressed(buffer_bytes(&packed)));
		assert_int_equal(unpack(buffer_bytes(&packed), MIB, ERR_NONE), MIB);
		assert_true(unpack(buffer_bytes(&packed), MIB - 1, ERR_LIMIT) < MIB);
		buffer_deinit(&packed);
	}
}

TEST(streams_may_follow_one_another)
{
	for (enum format format = 0; format < FORMAT_COUNT; format++) {
		struct buffer packed = { 0 };
		append_compressed(&packed, format);
		append_compressed(&packed, format);
		assert_int_equal(unpack(buffer_bytes(&packed), GIB, ERR_NONE), 2 * MIB);
		buffer_deinit(&packed);
	}
}

TEST(a_truncated_stream_gives_what_it_has)
{
	for (enum format format = 0; format < FORMAT_COUNT; format++) {
		struct buffer packed = { 0 };
		append_compressed(&packed, format);
		packed.size /= 2;
		assert_in_range(unpack(buffer_bytes(&packed), GIB, ERR_TRUNCATED), 1, MIB - 1);
		buffer_deinit(&packed);
	}
}

TEST(a_damaged_header_is_refused)
{
	assert_false(is_compressed(BYTES("\x1f")));
	assert_int_equal(unpack(BYTES("\x1f\x8b not really gzip"), GIB, ERR_MALFORMED), 0);
	assert_int_equal(unpack(BYTES("\x28\xb5\x2f\xfd\xff not really zstd"), GIB, ERR_MALFORMED),
			 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_limit_is_exact),
		cmocka_unit_test(streams_may_follow_one_another),
		cmocka_unit_test(a_truncated_stream_gives_what_it_has),
		cmocka_unit_test(a_damaged_header_is_refused),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
