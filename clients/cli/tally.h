// The groups of the crashes that have been walked. A zeroed tally is ready. For the main thread
// only.
#pragma once

#include "base/arena.h"
#include "base/interner.h"

struct tallied_group {
	const char *product, *signature;
	const char *example; // the path of its first crash
	size_t count;
};

struct tally {
	struct interner keys;
	VECTOR(struct tallied_group) groups; // in the same order
	struct arena arena;
};

// The path is borrowed.
void tally_add(struct tally *tally, const char *product, const char *signature, const char *path);
// Prints the largest group first. Nothing can be added afterwards.
void tally_print(struct tally *tally);
void tally_deinit(struct tally *tally);
