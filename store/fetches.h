// The questions that are put to upstream servers. Each has one row, however many crashes share it,
// and the row outlasts the answer, so that a miss is remembered. Functions that take a `db` run in
// their caller's transaction.
#pragma once

#include "store/store.h"

#define MAX_WISHES 64

// A module that a crash could have used more of. The build id or the file's name may be NULL.
struct wish {
	const char *debug_id, *build_id, *debug_file;
};

struct wishes {
	struct wish items[MAX_WISHES];
	size_t count;
};

bool is_build_id(const char *text);
// A stranger's text becomes part of a URL, so this keeps only what is truly an id or a file's name.
void wishes_add(struct wishes *wishes, struct wish wish);

// Queues a job for each wish that has not been asked lately, as far as the crash's share goes. The
// crash is 0 for one that is not stored. Returns whether there was any.
bool fetches_queue(struct db *db, const struct fetch_settings *settings, int64_t crash,
		   const struct wishes *wishes);
// Returns 0 if it may start now, which is then on record; or else the time when it may.
int64_t fetch_begin(struct db *db, const struct fetch_settings *settings, int64_t number);
// The answer is remembered for `memory` milliseconds.
void fetch_end(struct db *db, int64_t number, int64_t memory);

struct fetch {
	struct wish wish;
	// Of what is held for it by now.
	unsigned contents;
	const char *missing_dwz; // the build id of a common file, or NULL
};

// Returns false if there is no such row. The strings live in the arena.
bool fetch_read(struct db *db, int64_t number, struct arena *arena, struct fetch *fetch);
