// Blobs that lie in a bucket, for blobs.c, whose functions these stand in for. Safe from any thread
// that may block.
#pragma once

#include "store/blobs/blobs.h"

// Makes a loose blob. If it fails before there can be one, it empties the key.
bool remote_put(struct store *store, struct blob_key *key, const struct content *content,
		struct error *err);
// Moves the spool's file into the cache, if the blob is of a kind that is kept there.
void remote_keep_copy(struct store *store, const char *key, struct spool *spool);
// Any object, into a spool that it finishes.
bool remote_fetch(struct store *store, const char *key, struct spool *spool, struct error *err);
bool remote_open(struct store *store, const char *key, struct content *content, struct error *err);
void remote_adopt(struct db *db, const char *key);
// Removes those that nothing owns. On a failure, some may be left.
bool remote_discard(struct store *store, const struct blob_key *keys, size_t count,
		    struct error *err);
// Lists some loose blobs whose nodes have gone.
bool remote_list_orphans(struct store *store, key_list *keys, struct error *err);
