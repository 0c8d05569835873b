// Originals that are too large for the catalog. A blob never changes, and has one owner.
//
// A file and a row cannot appear in one step, so the catalog lists a blob as loose from before it
// exists until its owner commits, and again from its owner's deletion until it is gone. However the
// server stops, no file is forgotten. Safe from any thread that may block.
#pragma once

#include "store/blobs/spool.h"
#include "store/store.h"

// Makes a finished spool's file a durable, loose blob. Even after a failure, a key that is not
// empty is to be adopted or discarded.
bool blob_put(struct store *store, const char *kind, struct spool *spool, struct blob_key *key,
	      struct error *err);
// Fails with ERR_NOT_FOUND if the file is gone.
bool blob_open(struct store *store, const char *key, struct content *content, struct error *err);
// For what goes out unread: a file that is not whole is as good as gone.
bool blob_open_whole(struct store *store, const char *key, uint64_t size, struct content *content,
		     struct error *err);
// Removes a loose blob. If that fails, it is logged and left over.
void blob_discard(struct store *store, const char *key);
// Tries those again, as does each blob_put.
void blobs_discard_leftovers(struct store *store);
// At start: discards every loose blob.
bool blobs_collect(struct store *store, struct error *err);

// For the transactions that create and delete the owner.
void blob_adopt(struct db *db, const char *key);
void blob_disown(struct db *db, const char *key);
