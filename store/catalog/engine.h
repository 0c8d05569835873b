// What db.h and catalog.h ask of SQLite and of PostgreSQL. Private to this folder.
#pragma once

#include "base/buffer.h"
#include "base/vector.h"
#include "store/catalog/catalog.h"
#include "store/catalog/queue.h"

#define MAX_VALUES 24 // of one statement

enum access {
	ACCESS_READ,
	ACCESS_WRITE,
	ACCESS_WRITE_UNSYNCED,
	ACCESS_ASIDE, // see catalog_write_aside
};

// Each of these records a failure in the connection's `err`, and does nothing while there is one.
struct engine {
	void (*close)(struct db *db);
	void (*begin)(struct db *db, enum access access);
	bool (*is_writing)(struct db *db);
	void (*end)(struct db *db); // commits, or else rolls back
	void (*release_memory)(struct db *db);
	void (*script)(struct db *db, const char *sql);

	// Returns the rows' statement, or NULL.
	void *(*start)(struct db *db, const char *sql, const struct value *values,
		       enum yield yield);
	bool (*next)(struct rows *rows);
	void (*finish)(struct rows *rows); // runs it sooner or later, if `next` has not
	int64_t (*changed)(struct rows *rows);
	int64_t (*new_key)(struct rows *rows);
	int64_t (*recall)(struct db *db, const char *sql, const struct value *values); // or NULL
	int64_t (*column_int)(const struct rows *rows, int column);
	struct bytes (*column_bytes)(const struct rows *rows, int column);
	const char *(*column_text)(const struct rows *rows, int column);

	const struct leasing *leasing;
};

// The functions of these names in queue.h.
struct leasing {
	void (*add_leased)(struct db *db, struct job *job);
	bool (*holds_lease)(struct db *db, const struct job *job);
	size_t (*claim)(struct db *db, enum lane_id lane, int64_t lease_end, struct job *jobs,
			size_t limit);
	void (*recover)(struct db *db);
};

extern const struct leasing sqlite_leasing, postgres_leasing;

// The row has number, subject, created, lease, strikes and kind.
struct job job_from_row(const struct rows *row, enum lane_id lane, int64_t lease_end);

struct prepared {
	const char *sql; // compared by address
	void *statement;
};

// What a commit tells the other nodes.
struct news {
	unsigned lanes;	       // a bit for each that has new jobs
	struct buffer reports; // a line for each: the crash, and its verdict's code and message
};

// The start of an engine's own connection.
struct db {
	const struct engine *engine;
	VECTOR(struct prepared) prepared; // in the order of their SQL's addresses
	VECTOR(struct afterthought) afterthoughts;
	void *draft;
	void (*save_draft)(struct db *db, void *draft);
	uint64_t edition, round_trips;
	bool is_shared;
	bool was_refused; // this transaction could not connect, though the server is there
	bool is_in_doubt; // the last commit failed to answer, and may have come true
	struct news news;
	struct error err;
};

// Where the engine keeps its statement for that SQL, until the next call. It holds NULL at first.
// Returns NULL, and fails the transaction, for want of memory.
void **db_place_for(struct db *db, const char *sql);

// Where a catalog lies. An engine's own state follows it.
struct home {
	struct db *(*connect)(struct home *home, struct error *err);
	void (*stop)(struct home *home); // once the writer has, and before the connections close
	void (*destroy)(struct home *home);

	// For a file, and on the writer's thread.
	void (*follow)(struct home *home, struct db *writer); // after each commit
	void (*purge)(struct home *home, struct db *writer);
	transaction *touch; // writes something, and changes nothing

	// For a catalog that is shared. Whether no node is at an earlier edition.
	bool (*is_known_to_all)(struct db *db, uint64_t edition);

	size_t max_readers; // 0 for no limit
	_Atomic uint64_t edition;
};

// Takes over both, even if it fails.
struct catalog *catalog_start(struct home *home, struct db *writer, struct error *err);
struct home *catalog_home(struct catalog *catalog);
// From any thread.
void home_reach_edition(struct home *home, uint64_t edition);
