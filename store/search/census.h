// Counts crashes by the value of any field. It belongs to one thread, and runs in its caller's
// transaction.
//
// A release, a group or a shape stands for all its crashes, so those are counted exactly.
// Annotations have to be read crash by crash, and of many crashes only an even sample is read.
#pragma once

#include "base/interner.h"
#include "store/search/filter.h"

#define FULL_SAMPLE 4000
#define QUICK_SAMPLE 1000 // each crash of a sample can cost a read from the disk

struct share {
	const char *value;
	int64_t count;
};

struct breakdown {
	const char *field;
	int64_t crashes; // that were looked at
	bool is_sample;
	struct share *shares; // the most common first
	size_t share_count, others;
};

enum census_source {
	FROM_RELEASES,
	FROM_GROUPS,
	FROM_SHAPES,
	FROM_ANNOTATIONS,
	SOURCE_COUNT,
};

// Set `max_sample`, and zero the rest.
struct census {
	size_t max_sample;
	int64_t all, kept;
	struct counter releases, groups, shapes;
	VECTOR(struct sampled {
		int64_t crash;
		uint32_t shape;
	})
	sample;
	uint64_t sample_mask;

	struct source {
		bool is_read, is_sample;
		int64_t crashes;
		struct interner terms; // "key\0value"
		VECTOR(int64_t) counts;
	} sources[SOURCE_COUNT];
};

void census_add(struct census *census, const struct hit *hit);
void census_deinit(struct census *census);

// These are for after the last hit, and their results live in the arena.

// `field` is a name as in a query. One that nothing can be counted by fails the transaction.
struct breakdown census_break_down(struct census *census, struct db *db, const char *field,
				   size_t limit, struct arena *arena);
// Stores the names of the annotations that say most: many crashes have them, and share their
// values. Returns how many.
size_t census_telling_annotations(struct census *census, struct db *db, const char **fields,
				  size_t limit, struct arena *arena);
