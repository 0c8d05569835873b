// Who changed, downloaded or deleted what. Functions that take a `db` run in their caller's
// transaction, so that a change and its record commit together.
#pragma once

#include "store/store.h"

struct deed {
	const char *actor; // a token's name; NULL if the server did it, or asks for no tokens
	const char *action;
	int64_t group;	      // 0 if it concerns none
	const char *crash_id; // may be NULL
	const char *detail;   // may be NULL. It outlasts any crash, so it holds no user's data.
};

void history_add(struct db *db, const struct deed *deed);
// The same, in a durable transaction of its own. It may block.
bool history_record(struct store *store, const struct deed *deed, struct error *err);
// Keeps what was done to a crash that is being deleted, but not which crash it was.
void history_forget_crash(struct db *db, const char *crash_id);

struct history_entry {
	struct deed deed;
	int64_t number, time;
};

// The latest first, in the arena: those of the group that a number leads to and of the groups that
// are merged into it, or if the number is 0, all.
bool history_list(struct store *store, int64_t group, struct page *page, struct arena *arena,
		  struct history_entry **entries, struct error *err);
// For a group that takes another's place.
void history_move(struct db *db, int64_t from_group, int64_t to_group);
