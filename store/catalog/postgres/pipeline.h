// Statements on their way to PostgreSQL, and their rows. Nothing is sent until an answer is needed,
// and then all that has gathered goes in one round trip. Private to this folder.
#pragma once

#include "store/catalog/engine.h"
#include "store/catalog/postgres/wire.h"

// A command whose result has yet to be read.
struct awaited {
	struct statement *statement;
	bool only_parses;
};

struct pipeline {
	struct db db;
	struct wire wire;
	VECTOR(struct awaited) awaited;
	unsigned names; // given to statements so far
};

static inline struct pipeline *pipeline_of(struct db *db)
{
	return (struct pipeline *)db;
}

// Reads every result. A failure among them fails the transaction.
void pipeline_drain(struct db *db);
// Frees the rows that are held.
void pipeline_drop_rows(struct db *db);
// Closes the wire, and forgets the statements that were prepared on it.
void pipeline_reset(struct db *db);

// For struct engine.
void pipeline_script(struct db *db, const char *sql);
void *pipeline_start(struct db *db, const char *sql, const struct value *values, enum yield yield);
bool pipeline_next(struct rows *rows);
void pipeline_finish(struct rows *rows);
int64_t pipeline_changed(struct rows *rows);
int64_t pipeline_new_key(struct rows *rows);
int64_t pipeline_int(const struct rows *rows, int column);
struct bytes pipeline_bytes(const struct rows *rows, int column);
const char *pipeline_text(const struct rows *rows, int column);
