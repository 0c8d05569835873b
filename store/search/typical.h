// Finds the most common shape among the kept crashes of a pass, and the last crash to arrive with
// it. It belongs to one thread, and a zeroed one is ready.
//
// It holds under 2 MiB. Past MAX_CONTENDERS shapes it forgets the rarest so far, and should one of
// those win after all, its count is too low and its crash is not the last.
#pragma once

#include "base/vector.h"
#include "store/search/filter.h"

#define MAX_CONTENDERS 30000

struct contender {
	int64_t crash, count;
	uint64_t key; // its shape plus one, as a crash may have none
};

struct typical {
	VECTOR(struct contender) contenders; // in order of first sight
	struct counter places;		     // in that, plus one, by key
};

// Hits must come as filter_scan_kept gives them. Those that are only counted are ignored.
void typical_add(struct typical *typical, const struct hit *hit);
// Frees it. Of shapes that are as common, the one with the later crash wins; with none, the result
// is zeroed. Want of memory fails the transaction.
struct contender typical_finish(struct typical *typical, struct db *db);
