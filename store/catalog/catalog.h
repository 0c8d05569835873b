// The catalog: any number of readers, and one thread that writes. Changes that arrive while a
// commit is being synced share the next one, so load makes each of them cheaper. Where several
// nodes share a catalog their writers take turns, so a change never runs beside another.
//
// sqlite/file.h and postgres/shared.h each open one. It is then safe from any thread.
#pragma once

#include "store/catalog/db.h"

#include <sys/queue.h>

struct catalog;

// Settles every change that has been submitted.
void catalog_close(struct catalog *catalog);
// Closes spare readers, and empties the caches of pages.
void catalog_rest(struct catalog *catalog);

// The writer's, since the catalog was opened. Waiting for other nodes is not counted, so the sum
// over all nodes tells how much of one writer's time they take.
struct effort {
	_Atomic uint64_t microseconds, round_trips;
};

const struct effort *catalog_effort(const struct catalog *catalog);

// Runs inside a transaction. A function that writes may be run again after a rollback, so it
// assigns its results afresh and has no effect outside the catalog.
typedef void transaction(struct db *db, void *context);

// It must not begin another, as connections may be limited.
bool catalog_read(struct catalog *catalog, transaction *read, void *context, struct error *err);

// Take the edition before reading what is to be kept. A change has ended it by the time that it
// settles, and on every node by the time that catalog_write returns. Neither of these blocks.
struct edition catalog_edition(struct catalog *catalog);
bool catalog_is_at(struct catalog *catalog, struct edition edition);

struct change {
	transaction *apply;
	// Called on the writer's thread, in order of submission, and must not block. `err` is NULL
	// if the change has been committed.
	void (*settled)(void *context, const struct error *err);
	void *context;
	bool durable;	  // on disk by the time that it settles
	bool empties_log; // in place of `apply`: see catalog_purge
	bool may_be_incomplete;
	STAILQ_ENTRY(change) link;
};

// The change is borrowed until it settles. It fails if this thread has had a shortage of memory.
void catalog_submit(struct catalog *catalog, struct change *change);

// These submit a change and wait for it. The second is for what may be lost in a power cut.
bool catalog_write(struct catalog *catalog, transaction *apply, void *context, struct error *err);
bool catalog_write_unsynced(struct catalog *catalog, transaction *apply, void *context,
			    struct error *err);
// The same, for a change that is sound beside any other and waits for none: on a shared catalog it
// does not take the writers' turn.
bool catalog_write_aside(struct catalog *catalog, transaction *apply, void *context,
			 struct error *err);

// For a file. A commit that failed may still have reached the log, and so come true at the next
// start. This makes sure that none so far can, for a caller that is about to remove what one of
// them referred to.
bool catalog_bury_failures(struct catalog *catalog, struct error *err);

// Leaves nothing in the catalog's files of the rows that have been deleted so far. Writing pauses
// meanwhile. Fails with ERR_CONFLICT if a reader takes long, and can then be tried again. For
// PostgreSQL, whose files are its own affair, it does nothing.
bool catalog_purge(struct catalog *catalog, struct error *err);
