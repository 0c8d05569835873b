// Reading files into spools and out of them, in constant memory. These may block on the disk.
#pragma once

#include "store/blobs/spool.h"

// spool_write, as a decompress_sink.
bool spool_sink(void *spool, struct bytes piece, struct error *err);
// Appends a range of an open file.
bool spool_copy(struct spool *spool, int fd, uint64_t offset, uint64_t size, struct error *err);
// Of a finished spool that is on disk.
bool spool_sha1(const struct spool *spool, struct digest *sha1, struct error *err);
