// Finding crashes, by a query or by a loose id. Each struct belongs to one thread at a time.
#pragma once

#include "store/crashes.h"
#include "store/search/query.h"
#include "store/uuid.h"

// The last to arrive comes first. They live in the query's arena.
struct crash_list {
	struct query *query;
	struct page page;
	struct crash *crashes;
};

transaction crash_list_read;

// From the start of a crash's id or of its reporter's own, in any form that store/search/ids.h
// reads. It fails with ERR_NOT_FOUND if none fits, and with ERR_CONFLICT if several do. It may
// block.
bool crash_resolve_id(struct store *store, const char *text, struct uuid *id, struct error *err);
