// A catalog in PostgreSQL, which any number of nodes share. See catalog.h.
//
// While PostgreSQL is away, every transaction fails at once with ERR_AWAY. One that was committing
// may have come true all the same.
#pragma once

#include "store/catalog/catalog.h"
#include "store/catalog/queue.h"

enum joining {
	JOIN_TO_WRITE, // which creates or migrates it
	JOIN_TO_LOOK,
};

// What nodes should have in common.
struct node_traits {
	int index_version;
	const char *version;
	uint64_t settings; // a hash, or 0 if it has none that matter
};

// Fails with ERR_CONFLICT if nodes are running whose schema or index version is another. The URL is
// borrowed.
struct catalog *catalog_join(const char *url, const struct node_traits *traits,
			     enum joining joining, struct error *err);

// These are called on a thread of the catalog's, and must not block.
struct catalog_listener {
	void (*job_is_due)(void *context, enum lane_id lane, int64_t due);
	// See db_tell_of_report.
	void (*report_is_saved)(void *context, int64_t crash, const struct error *verdict);
	void *context;
};

// The listener is borrowed until the catalog closes. Neither of these blocks.
void catalog_listen(struct catalog *catalog, const struct catalog_listener *listener);
bool catalog_is_away(struct catalog *catalog);

// How many of each there are now, this node's included.
struct roll {
	int64_t nodes, versions, settings;
};

struct roll db_call_roll(struct db *db);
