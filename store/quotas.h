// What each sender has used in its current hour, which starts with its first crash. A sender is a
// submit token, by name. Functions that take a `db` run in their caller's transaction.
//
// Every installation of an application holds the same token and may claim any id, so to refuse a
// sender would be to let one crash loop silence them all. It is the loop's group that gives way.
#pragma once

#include "store/groups.h"

#define OPEN_SENDER "" // everyone who comes in by --open-submit

// Each of these costs the catalog a row for good. The numbers are stored, as bits.
enum novelty {
	NEW_VERSION = 0, // or product
	NEW_KEY = 1,	 // of an annotation
	NEW_GROUP = 2,
	NOVELTY_COUNT,
};

extern const char *const novelty_names[NOVELTY_COUNT];

struct usage_count {
	int64_t crashes, size;
};

struct hour {
	const char *sender; // NULL for one that has no quota
	int64_t started;
	struct usage_count kept;
	int64_t dropped, capped; // crashes
	int64_t novelties[NOVELTY_COUNT];
};

// The sender's current hour, or a new one. `sender` is borrowed.
struct hour hour_read(struct db *db, const char *sender);
void hour_save(struct db *db, const struct hour *hour);

int64_t quota_cap(const struct quota_settings *quota, enum novelty novelty);
// Counts it and returns true, unless the hour has had its fill of those.
bool hour_admits(struct hour *hour, const struct quota_settings *quota, enum novelty novelty);
// Whether one more of the group's crashes is kept. `room` is what the disk has for a group.
bool hour_keeps(struct db *db, const struct hour *hour, const struct quota_settings *quota,
		const struct group *group, uint64_t room);
// Counts crashes that are kept, or with negative numbers takes them back.
void hour_add_kept(struct db *db, struct hour *hour, int64_t group, struct usage_count more);

// The hours that are running. They live in the arena.
bool hours_list(struct store *store, struct arena *arena, struct hour **hours, size_t *count,
		struct error *err);
