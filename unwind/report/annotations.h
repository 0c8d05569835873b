// One set of annotations from all their sources. It lives in the snapshot's arena.
#pragma once

#include "unwind/report/metadata.h"

struct annotation_set {
	struct annotation *items; // valid UTF-8, with no key twice, the standard ones first
	size_t count;
};

// Of two with one key, the first wins. Keeps to the limits, with a warning.
struct annotation_set annotations_merge(struct snapshot *snapshot, const struct crash_input *input,
					const struct metadata *metadata);

// Whether it is some reporter's own name for a standard annotation, such as `prod`.
bool annotation_is_alias(const char *key);

// The first value under that key that is not empty, or NULL.
const char *annotation_find(const struct annotation *annotations, size_t count, const char *key);
