// Reads an original through, wherever it lies. Both fail with ERR_NOT_FOUND or ERR_MALFORMED if the
// fault is the file's. Private to this folder.
#pragma once

#include "store/blobs/blobs.h"

bool hash_blob(const struct store *store, const char *key, uint64_t size, struct digest *sha256,
	       struct error *err);
// The name is for a message.
bool hash_packed(struct bytes packed, const char *name, uint64_t size, struct digest *sha256,
		 struct error *err);
