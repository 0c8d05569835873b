// The shape that every list has: {"items": [...], "total": N, "next": CURSOR}.
#pragma once

#include "api/route.h"

// Reads `limit` and `cursor` from the query, or refuses the call.
bool list_read_paging(struct call *call, struct page *page);
// The same, for a list that cannot be searched.
bool list_read_page(struct call *call, struct page *page);
// Leaves the value alone if the parameter is absent or empty, and refuses nothing.
bool list_read_positive(const struct call *call, const char *name, int64_t *value);

// The caller writes the items between these two.
struct json_writer list_begin(struct call *call, int status);
void list_end(struct json_writer *w, const struct page *page);
// As list_end, but leaves the object open for more members.
void list_end_items(struct json_writer *w, const struct page *page);

// Writes an array of strings from a pack (see store/string_pack.h).
void write_strings(struct json_writer *w, const char *key, struct bytes pack);
