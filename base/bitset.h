// A set of small numbers, on the heap, for one thread. A zeroed set is empty and ready. As with a
// buffer, what cannot be added is dropped and remembered in `failed`.
#pragma once

#include "base/bytes.h"

struct bitset {
	uint64_t *words; // number N is bit N % 64 of word N / 64
	size_t word_count;
	bool failed;
};

void bitset_deinit(struct bitset *set);
void bitset_add_word(struct bitset *set, uint64_t word, uint64_t bits);

static inline void bitset_add(struct bitset *set, uint64_t number)
{
	bitset_add_word(set, number / 64, UINT64_C(1) << number % 64);
}

static inline uint64_t bitset_word(const struct bitset *set, uint64_t word)
{
	return word < set->word_count ? set->words[word] : 0;
}

static inline bool bitset_has(const struct bitset *set, uint64_t number)
{
	return bitset_word(set, number / 64) >> number % 64 & 1;
}
