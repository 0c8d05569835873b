// Files that have arrived in one request and wait for another: see store/tickets.h and
// store/assemblies.h. Each is a blob with a name and an end. Safe from any thread that may block.
//
// A sender is the name of a token, or "" where none is needed. Each has its own bounds, so that one
// who abandons uploads stops nobody else.
#pragma once

#include "store/blobs/blobs.h"
#include "store/clock.h"

// How long anything that belongs to an unfinished upload is kept.
#define STAGING_TIME (6 * 3600 * SECOND)
// As an end, it comes before every job. The queue has no time 0.
#define LONG_AGO 1

struct staged_file {
	const char *name;    // a hash in hex, so two files of one name are the same
	struct spool *spool; // finished, and on disk

	struct blob_key blob;
	bool is_new;
};

// Stores them all, durably, or none. Fails with ERR_FULL past the sender's bounds.
bool staging_put(struct store *store, const char *sender, struct staged_file *files, size_t count,
		 struct error *err);
// Appends a file to a spool. Fails with ERR_NOT_FOUND if it has expired or been lost.
bool staging_copy(struct store *store, const char *name, struct spool *spool, struct error *err);

// For a transaction that sets an end: makes sure that the job of store/jobs/expiry.h is due by the
// earliest. Call staging_wake once it has committed.
void staging_schedule(struct db *db);
void staging_wake(struct store *store);
