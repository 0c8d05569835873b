#include "store/jobs/removal.h"

#include "store/blobs/blobs.h"
#include "store/jobs/index.h"
#include "store/symbol_links.h"

// Few enough that crashes which share the commit are not kept waiting.
#define STEP 64

struct step {
	const struct symbol_filter *filter;
	struct arena *arena;
	int64_t before;

	int64_t matches[STEP];
	struct {
		struct listed_file listed;
		const char *index; // of its module, if that went with it
	} deleted[STEP];
	size_t match_count, deleted_count;
};

static void take_step(struct db *db, void *context)
{
	struct step *step = context;
	struct label label = step->filter->label;
	step->match_count = step->deleted_count = 0;
	struct rows rows = symbols_matching(db, step->filter, step->before);
	while (step->match_count < STEP && rows_next(&rows))
		step->matches[step->match_count++] = column_int(&rows, 0);

	for (size_t i = 0; i < step->match_count; i++) {
		int64_t number = step->matches[i];
		struct listed_file *listed = &step->deleted[step->deleted_count].listed;
		if (!listed_file_read(db, number, step->arena, listed) ||
		    label_remove(db, number, label))
			continue;
		links_outdate_users(db, number);
		blob_disown(db, listed->file.blob_key);
		step->deleted[step->deleted_count++].index =
			symbol_file_delete(db, &listed->file, step->arena);
	}
}

bool symbols_delete(struct store *store, const struct symbol_filter *filter, struct arena *arena,
		    struct removal *removal, struct error *err)
{
	struct step step = { .filter = filter, .arena = arena, .before = INT64_MAX };
	for (;; step.before = step.matches[STEP - 1]) {
		if (!catalog_write(store->catalog, take_step, &step, err))
			return false;
		for (size_t i = 0; i < step.deleted_count; i++) {
			blob_discard(store, step.deleted[i].listed.file.blob_key);
			index_retire(store, step.deleted[i].index, NULL);
			vector_push(&removal->deleted, step.deleted[i].listed);
		}
		removal->kept += step.match_count - step.deleted_count;
		lane_expect_job(store, LANE_INDEX, 0);
		if (step.match_count < STEP)
			return !removal->deleted.failed || error_no_memory(err);
	}
}
