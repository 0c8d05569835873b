// A connection to a catalog that is a SQLite file, and what only such a one can do. See db.h for
// the rest, and for its threading.
#pragma once

#include "store/catalog/db.h"

enum db_purpose {
	DB_WRITE,
	DB_READ, // beside another process that writes; it never copies the log into the file
	// Takes no lock, and neither makes nor changes any file. What it reads is sound only if
	// nothing writes meanwhile, and closing it ends the locks of this process's other
	// connections.
	DB_PEEK,
};

struct db *db_open_to(enum db_purpose purpose, const char *path, struct error *err);
// To write.
struct db *db_open(const char *path, struct error *err);
// For the files of this folder.
struct sqlite3 *db_handle(struct db *db);

// A random number that a catalog shares with its copies, or 0 if it has yet to get one.
int64_t db_identity(struct db *db);
// Gives it one, or writes the one that it has again.
void db_identify(struct db *db);

// The pages in the log, as of this connection's last commit. No commit moves them into the file.
int64_t db_log_size(struct db *db);
// Moves as many as readers allow, and returns how many of the log's pages are then in the file. The
// file is synced if that is all of them.
int64_t db_copy_log(struct db *db);
void db_sync_file(struct db *db);

// These two are for the connection that writes, outside a transaction; then call db_end.

// Moves the log into the file and empties it. Fails with ERR_CONFLICT if readers are in the way.
void db_empty_log(struct db *db);
// At start, with an empty log: see scrub_whole_file. It does that once in a file's life.
void db_scrub_once(struct db *db);
