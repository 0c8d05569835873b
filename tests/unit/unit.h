// cmocka, with the headers that it needs before it, and the few helpers that unit tests share.
#pragma once

#include "base/bytes.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

#define TEST(name) static void name(__attribute__((unused)) void **state)

// A string literal's bytes, NULs included, but not the one that ends it.
#define BYTES(literal) ((struct bytes){ (const uint8_t *)(literal), sizeof(literal) - 1 })

#define assert_bytes_equal(actual, expected)                                       \
	do {                                                                       \
		struct bytes actual_ = (actual), expected_ = (expected);           \
		assert_int_equal(actual_.size, expected_.size);                    \
		assert_memory_equal(actual_.data, expected_.data, expected_.size); \
	} while (0)
