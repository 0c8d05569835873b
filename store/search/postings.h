// The table of terms: for each key and value, who has it. A row holds one word of a bit set, so a
// value that most crashes have is read 64 crashes at a time. Every function runs in its caller's
// transaction.
#pragma once

#include "base/bitset.h"
#include "store/catalog/db.h"

#define MAX_TERM_KEY_SIZE 255
#define MAX_TERM_SIZE 1024 // of a value; a longer one is known by its start

// The numbers are stored.
enum term_kind {
	TERM_WORD = 0,	// an annotation of a crash
	TERM_PROSE = 1, // the same of several words, kept apart as free text looks inside it
	TERM_TRAIT = 2, // of a shape
};

// `terms` is a pack: key, value, key, value... They are folded here.
void postings_add(struct db *db, bool are_traits, struct bytes terms, int64_t owner);
void postings_remove(struct db *db, bool are_traits, struct bytes terms, int64_t owner);

// For a check: a sum of the hashes of all postings, and what one owner's should add to that.
uint64_t postings_sum(struct db *db);
uint64_t postings_sum_of(struct db *db, bool are_traits, struct bytes terms, int64_t owner);
// Whether the list of traits has those that are posted, and no others.
bool postings_list_each_trait(struct db *db);

// Adds the owners of the key's values that match. Both key and pattern are folded. A function
// matches by any tail of its name.
void postings_find(struct db *db, enum term_kind kind, struct bytes key, struct bytes pattern,
		   struct bitset *owners);
// The same, under every key. Prose need only hold an exact pattern, as whole words.
void postings_find_anywhere(struct db *db, enum term_kind kind, struct bytes pattern,
			    struct bitset *owners);
// Whether any crash has an annotation with that key, which is folded.
bool postings_have_key(struct db *db, struct bytes key);
