// Counts what reporters send that is no crash, and is let go: sessions, logs and the like.
#pragma once

#include "store/store.h"

struct unstored {
	const char *kind; // from a fixed list, never a stranger's text
	int64_t count;
};

// Adds to the counts. It does not block, and a power cut may lose the last few.
void unstored_add(struct store *store, const struct unstored *items, size_t count);
// The totals, by kind. They live in the arena. It may block.
bool unstored_list(struct store *store, struct arena *arena, struct unstored **items, size_t *count,
		   struct error *err);
