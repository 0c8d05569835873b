// How the groups' shares of the crashes differ between two versions of one product, and whether
// chance could explain it: see docs/search.md. It belongs to one thread at a time, and its results
// live in the query's arena.
#pragma once

#include "store/groups.h"
#include "store/search/query.h"

#define MIN_COMPARED_CRASHES 30 // of each version, for a verdict in its favour
#define MAX_CHANGES 100		// listed, of each kind

enum side {
	FROM,
	TO,
};

enum change_kind {
	CHANGE_NEW,
	CHANGE_WORSE,
	CHANGE_GONE,
	CHANGE_BETTER,
	CHANGE_KIND_COUNT,
};

struct group_change {
	struct group group;
	int64_t counts[2];
	bool is_significant;
};

enum comparison_verdict {
	VERDICT_NO_WORSE,
	VERDICT_WORSE,
	VERDICT_TOO_LITTLE_DATA,
};

struct comparison {
	struct query *query;
	const char *versions[2];

	const char *product;
	int64_t crashes[2], ignored[2]; // the second are no part of the first
	struct change_list {
		struct group_change *changes; // the significant first, and then the largest
		size_t count, total;
	} lists[CHANGE_KIND_COUNT];
	size_t culprits; // groups that are significantly new or worse
	enum comparison_verdict verdict;
};

// It fails with ERR_NOT_FOUND if no crash has the first version, and with ERR_INVALID if it cannot
// tell which product is meant.
transaction comparison_read;

// Fisher's exact test, one-sided: the chance that at least `part` of the `all` crashes of a group
// would fall among `these` crashes and the rest among `others`, if nothing told the two apart.
double chance_of_excess(int64_t part, int64_t all, int64_t these, int64_t others);
