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
