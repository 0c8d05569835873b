// The answers that a writer's transaction keeps for db_recall. Private to this folder. A zeroed one
// is empty, and it belongs to its connection's thread.
#pragma once

#include "base/interner.h"
#include "store/catalog/db.h"

struct recall {
	struct interner questions;
	VECTOR(int64_t) answers; // by their numbers
	VECTOR(const char *) queries;
};

int64_t recall_ask(struct recall *recall, struct db *db, const char *sql,
		   const struct value *values);
// For each statement that is started. Forgets everything if it adds to or takes from a table that
// one of the queries names.
void recall_heed(struct recall *recall, const char *sql);
void recall_forget(struct recall *recall);
