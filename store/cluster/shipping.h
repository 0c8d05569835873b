// Copies into the bucket the files that a data folder's rows stand for. To do so again does no
// harm. For the thread that migrates, though it starts others.
#pragma once

#include "store/cluster/migration.h"
#include "store/cluster/tables.h"

struct shipment {
	struct store *store; // whose folder is the source
	const struct table *table;
	struct row *rows;
	size_t count;
	struct arena *arena;
	struct migration_summary *summary;
};

// A row whose packed file goes to the bucket is changed to say so.
bool shipment_send(const struct shipment *shipment, struct error *err);
// Removes what an earlier run copied, and the folder has erased since.
bool shipments_drop_strays(struct store *store, struct error *err);
