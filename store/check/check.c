#include "store/backup/marks.h"
#include "store/catalog/schema.h"
#include "store/check/inspection.h"
#include "store/cluster/pairing.h"

#include <unistd.h>

static const struct step {
	const char *part;
	check_step *run;
	bool is_for_a_folder; // PostgreSQL sees to its own trees and references
} steps[] = {
	{ "catalog", check_integrity, true },	    { "catalog", check_rows, true },
	{ "catalog", check_queue, false },	    { "originals", check_crash_files, false },
	{ "originals", check_symbol_files, false }, { "originals", check_strays, false },
	{ "counts", check_counts, false },	    { "search", check_search, false },
	{ "reports", check_reports, false },	    { "indexes", check_indexes, false },
	{ "indexes", check_spare_indexes, true },
};

struct turn {
	struct inspection *in;
	const struct step *step;
	bool has_more;
};

static void run_step(struct db *db, void *context)
{
	struct turn *turn = context;
	turn->in->db = db;
	if (db_is_shared(db)) // it reads the bucket meanwhile
		db_script(db, "SET LOCAL idle_in_transaction_session_timeout = 0");
	turn->has_more = turn->step->run(turn->in);
	if (turn->in->arena.failed)
		db_fail_for_memory(db);
}

static bool take_turn(struct turn *turn, struct error *err)
{
	struct inspection *in = turn->in;
	if (in->store.bucket)
		return catalog_read(in->store.catalog, run_step, turn, err);
	if (in->mends)
		db_begin_write(in->db, true);
	else
		db_begin_read(in->db);
	run_step(in->db, turn);
	return db_end(in->db, err);
}

static bool take_step(struct inspection *in, const struct step *step, struct error *err)
{
	in->part = step->part;
	in->passed = 0;
	struct turn turn = { in, step, .has_more = !(step->is_for_a_folder && in->store.bucket) };
	while (turn.has_more) {
		if (!take_turn(&turn, err))
			return false;
		vector_each(text, &in->mended)
			tell(in, VERDICT_MENDED, "%s", *text);
		in->mended.count = 0;
		arena_deinit(&in->arena);
	}
	return true;
}

// Whatever is written to a damaged catalog may damage it further.
static bool take_steps(struct inspection *in, struct error *err)
{
	for (const struct step *step = steps; step < steps + COUNT_OF(steps); step++) {
		bool ok = take_step(in, step, err);
		if (!ok && in->is_catalog_damaged)
			tell(in, VERDICT_LOST, "%s", err->message);
		if (in->is_catalog_damaged) {
			tell(in, VERDICT_NOTE, "nothing else was checked, or changed%s",
			     ok ? "" : "; restore a backup");
			return true;
		}
		if (!ok)
			return false;
	}
	return true;
}

static bool take_over(struct inspection *in, struct error *err)
{
	const struct folder *folder = &in->view.folder;
	if (folder_has(folder, BACKUP_MARK))
		return error_set(err, ERR_CONFLICT,
				 "%s is a backup, and is not to be changed; add --dry-run",
				 folder->path);
	if (in->view.catalog.st_uid != geteuid())
		return error_set(err, ERR_CONFLICT,
				 "%s is another user's, whose server could not read what this "
				 "wrote; run it as that user, or add --dry-run",
				 folder->path);
	if (!folder_lock(folder, err))
		return err->code == ERR_CONFLICT
			       ? error_set(
					 err, ERR_CONFLICT,
					 "another unspoold is using %s; stop it, or add --dry-run",
					 folder->path)
			       : false;
	db_close(in->view.db);
	in->db = in->view.db = db_open(folder_path(folder, CATALOG_FILE).text, err);
	return in->db != NULL;
}

static bool begin_shared(struct inspection *in, struct error *err)
{
	if (in->mends)
		return error_set(err, ERR_UNSUPPORTED,
				 "a shared store can be looked at, but not mended; add --dry-run");
	return pairing_open(&in->store, JOIN_TO_LOOK, err) &&
	       blobs_list_objects(in->store.bucket, &in->files, err);
}

static bool begin(struct inspection *in, struct error *err)
{
	struct view *view = &in->view;
	if (in->store.settings.sharing.database)
		return begin_shared(in, err);
	if (!view_open(view, in->store.settings.folder, err))
		return false;
	in->db = view->db;
	in->store.folder = view->folder;
	if (view->schema_version < schema_latest())
		return error_set(err, ERR_UNSUPPORTED,
				 "%s is from an older unspoold; check it with that one, or once "
				 "this one has been started on it",
				 view->folder.path);
	return (!in->mends || take_over(in, err)) &&
	       blobs_list_files(&view->folder, &in->files, err);
}

static bool inspect(struct inspection *in, struct error *err)
{
	bool ok = take_steps(in, err);
	if (!in->mends && !view_has_held(&in->view))
		return error_set(
			err, ERR_CONFLICT,
			"a server started on %s meanwhile, so none of this holds; run it again",
			in->view.folder.path);
	db_close(in->view.db);
	in->db = in->view.db = NULL;
	return ok && (in->is_catalog_damaged || rebuild_derived(in, err));
}

bool check_run(struct check *check, const struct store_settings *settings, struct error *err)
{
	struct inspection in = { .check = check,
				 .view.folder.fd = -1,
				 .store = store_unopened(settings),
				 .mends = check->mends };
	bool ok = begin(&in, err) && inspect(&in, err);
	struct bitset *sets[] = { &in.lost_snapshots, &in.bad_reports,	  &in.bad_entries,
				  &in.bad_indexes,    &in.absent_indexes, &in.keyless };
	for (size_t i = 0; i < COUNT_OF(sets); i++)
		bitset_deinit(sets[i]);
	vector_deinit(&in.files);
	vector_deinit(&in.mended);
	arena_deinit(&in.arena);
	in.store.folder.fd = -1; // it is the view's
	store_close(&in.store);
	view_close(&in.view);
	return ok;
}
