// Symbol files by the SHA-1 of what was sent, which is how sentry-cli asks for them. One that is
// converted or unpacked may have given several. Every function runs in its caller's transaction.
#pragma once

#include "store/symbols.h"

// `yield` is how many files came of what had that hash.
void sha1_note(struct db *db, const char *sha1, int64_t file, size_t yield);
// The first of those files; or 0, unless all of them are held.
int64_t sha1_find(struct db *db, const char *sha1);
// The blob key and size of each, and whether its module has been set aside.
struct rows sha1_blobs(struct db *db, const char *sha1);
// The numbers of the files.
struct rows sha1_files(struct db *db, const char *sha1);
