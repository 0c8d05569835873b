#include "store/selection.h"

#include "store/catalog/queue.h"
#include "store/clock.h"
#include "store/search/filter.h"

struct choosing {
	struct query *query;
	struct selection *selection;
};

static bool choose(void *context, const struct hit *hit)
{
	struct selection *selection = context;
	bitset_add(&selection->crashes, (uint64_t)hit->crash);
	selection->count++;
	return true;
}

static void read_selection(struct db *db, void *context)
{
	const struct choosing *choosing = context;
	struct selection *selection = choosing->selection;
	selection->through =
		earliest(selection->through, db_int(db, "SELECT max(number) FROM crashes"));
	selection->queued =
		db_int(db, "SELECT count(*) FROM jobs WHERE lane = $1 AND subject <= $2",
		       sql_int(LANE_LIVE), sql_int(selection->through));
	struct filter filter;
	filter_init(&filter, db, choosing->query);
	filter.through = selection->through;
	filter_scan_kept(&filter, choose, selection);
	filter_deinit(&filter);
}

bool selection_make(struct store *store, struct query *query, struct selection *selection,
		    struct error *err)
{
	return catalog_read(store->catalog, read_selection, &(struct choosing){ query, selection },
			    err) &&
	       (!selection->crashes.failed || error_no_memory(err));
}
