// Groups that people know to be one bug. A merged group keeps its row, its crashes and what was
// decided about it, which lies dormant until it is unmerged. Merges are flat: a group is merged
// only into one that is not. Safe from any thread that may block.
#pragma once

#include "store/triage/triage.h"

#define MAX_MERGED_AT_ONCE 100

struct group_numbers {
	int64_t items[MAX_MERGED_AT_ONCE];
	size_t count;
};

// Into the triage's group. Each brings along those that were merged with it.
bool groups_merge(struct store *store, struct triage *triage, const struct group_numbers *others,
		  struct error *err);
// If none is named: the triage's group itself if it is a merged one, or else all that are merged
// into it.
bool groups_unmerge(struct store *store, struct triage *triage, const struct group_numbers *others,
		    struct error *err);
