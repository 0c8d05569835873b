// Originals that are not in the catalog: files in the data folder, or objects in a bucket. A blob
// never changes, and has one owner.
//
// A file and a row cannot appear in one step, so the catalog lists a blob as loose from before it
// exists until its owner commits, and again from its owner's deletion until it is gone. However the
// server stops, no file is forgotten. Safe from any thread that may block.
#pragma once

#include "store/blobs/spool.h"
#include "store/store.h"

// With a bucket, a catalog holds no packed file that is larger than a row's usual share of a page.
#define MAX_ROW_FILE_SIZE 2000
#define MAX_PACKED_SIZE (16 * MIB)
#define PACKED_SUFFIX ".zst" // of such a blob's key

// NULL gives an empty one.
struct blob_key blob_key_from(const char *text);
bool blob_is_packed(const char *key);

// Makes a finished spool's file a durable, loose blob. Even after a failure, a key that is not
// empty is to be adopted or discarded.
bool blob_put(struct store *store, const char *kind, struct spool *spool, struct blob_key *key,
	      struct error *err);
// The same for a crash's packed file, if it does not belong in the catalog. If it does, the key is
// left empty.
bool blob_put_packed(struct store *store, const struct buffer *packed, struct blob_key *key,
		     struct error *err);
// Puts the same bytes in the place of a blob that may be lost or damaged.
bool blob_restore(struct store *store, const char *key, struct spool *spool, struct error *err);

// Fails with ERR_NOT_FOUND if the file is gone. One that was packed comes in memory, and any other
// as a file. It may have to be downloaded, so this is not for a transaction.
bool blob_open(struct store *store, const char *key, struct content *content, struct error *err);
// For what goes out unread: a file that is not whole is as good as gone.
bool blob_open_whole(struct store *store, const char *key, uint64_t size, struct content *content,
		     struct error *err);
// Fails in the same way, and reads nothing.
bool blob_check(struct store *store, const char *key, uint64_t size, struct error *err);

// These remove loose blobs. If that fails, it is logged and they are left over.
void blob_discard(struct store *store, const char *key);
void blobs_discard(struct store *store, const key_list *keys);
// With a bucket this only leaves it over, and so does not block.
void blob_discard_soon(struct store *store, const char *key);
// Tries those again.
void blobs_discard_leftovers(struct store *store);
// Discards loose blobs that no running server has a use for. With a folder that is all of them, at
// start.
bool blobs_collect(struct store *store, struct error *err);

// For the transactions that create and delete the owner.
void blob_adopt(struct db *db, const char *key);
void blob_disown(struct db *db, const char *key);
// A transaction that lists a new blob as loose.
void blob_announce(struct db *db, void *key);
// Adds the first column of each row.
void blob_keys_read(struct rows rows, key_list *keys);
