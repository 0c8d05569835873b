// What the routes that take symbol files have in common.
#pragma once

#include "api/route.h"
#include "store/blobs/spool.h"

#define MAX_SYMBOL_WORD 255 // characters, of a product or a version

// Fails with ERR_INVALID if the text is too long. An empty one gives NULL.
bool symbol_word(const char *what, const char *text, const char **word, struct error *err);
// The same for a path, of which the base name is kept. It never gives NULL.
bool symbol_name(const char *what, const char *path, const char **name, struct error *err);

struct size_limit symbol_size_limit(const struct store *store);
// Points the call's body, which is one symbol file, at the spool.
void symbol_body_open(struct call *call, struct spool *spool);
