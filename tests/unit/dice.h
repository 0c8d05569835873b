// Seeded chance, for tests of a property. A failure prints its seed.
#pragma once

#include "base/buffer.h"
#include "tests/unit/unit.h"

#include <stdlib.h>

static unsigned dice_seed;

static inline void try_seeds(unsigned count, void (*check)(void))
{
	for (dice_seed = count; dice_seed > 0; dice_seed--) {
		srandom(dice_seed);
		check();
	}
}

// cmocka leaves a test by a jump, and so the seed is still the one that failed.
static inline int dice_tell_seed(void **state)
{
	(void)state;
	if (dice_seed > 0)
		print_message("# it failed with seed %u\n", dice_seed);
	return 0;
}

#define seeded_test(name) cmocka_unit_test_teardown(name, dice_tell_seed)

static inline size_t dice_below(size_t limit)
{
	return (size_t)random() % limit;
}

// From a state of the caller's own, which can be copied to repeat a sequence.
static inline uint32_t roll(uint64_t *dice, uint32_t sides)
{
	*dice = *dice * UINT64_C(6364136223846793005) + 1;
	return (uint32_t)(*dice >> 33) % sides;
}

// Of any magnitude.
static inline uint64_t dice_number(void)
{
	uint64_t bits = 0;
	for (int i = 0; i < 4; i++)
		bits = bits << 16 | dice_below(1 << 16);
	return bits >> dice_below(64);
}

// Appends valid UTF-8 with no NUL, of at least `least` bytes and up to three more.
static inline void dice_text(struct buffer *out, size_t least)
{
	static const char *const wide[] = { "é", "\u07ff", "表", "\u2028", "\uffff", "\U0010ffff" };
	for (size_t end = out->size + least; out->size < end;) {
		if (dice_below(4) == 0)
			buffer_text(out, wide[dice_below(COUNT_OF(wide))]);
		else
			buffer_byte(out, (uint8_t)(1 + dice_below(127)));
	}
}
