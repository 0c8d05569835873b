// One page of the names that a query can use: those built in, and then the annotations' keys. It
// belongs to one thread at a time, and its results live in the arena.
#pragma once

#include "store/search/fields.h"
#include "store/store.h"

struct field_list {
	struct page page;
	struct arena *arena;
	struct search_field *fields; // a key has no `about`
};

transaction field_list_read;
