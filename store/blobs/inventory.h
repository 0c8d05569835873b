// The blobs that a folder or a bucket really holds, whatever its catalog says. Safe from any thread
// that may block.
#pragma once

#include "store/blobs/blobs.h"

// Adds each file that is named like a blob. A server may be adding and removing them meanwhile.
bool blobs_list_files(const struct folder *folder, key_list *files, struct error *err);
// The same for a bucket.
bool blobs_list_objects(struct bucket *bucket, key_list *objects, struct error *err);

// Whether there is such a file, of that size.
bool blob_lies_in(const struct folder *folder, const char *key, uint64_t size);
// Fails with ERR_NOT_FOUND if it is gone, and with ERR_MALFORMED if what is there is not a file of
// that size.
bool blob_open_in(const struct folder *folder, const char *key, uint64_t size, int *fd,
		  struct error *err);
// Hashes the rest of a file, and copies it too unless `copy` is -1. A file that the disk cannot
// read fails with ERR_MALFORMED.
bool blob_read_through(int fd, int copy, struct digest *sha256, struct error *err);
