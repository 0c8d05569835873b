#include "base/bitset.h"

#include "base/shortage.h"

#include <stdlib.h>

void bitset_deinit(struct bitset *set)
{
	free(set->words);
	*set = (struct bitset){ 0 };
}

static bool grow(struct bitset *set, uint64_t count)
{
	uint64_t *words = shortage_watch(reallocarray(set->words, count, sizeof *words));
	if (!words)
		return false;
	memset(words + set->word_count, 0, (count - set->word_count) * sizeof *words);
	set->words = words;
	set->word_count = count;
	return true;
}

void bitset_add_word(struct bitset *set, uint64_t word, uint64_t bits)
{
	if (word < set->word_count || grow(set, add_saturating(word, word / 2 + 1)))
		set->words[word] |= bits;
	else
		set->failed = true;
}
