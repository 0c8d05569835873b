#include "store/backup/marks.h"
#include "store/catalog/schema.h"
#include "store/check/inspection.h"

#include <unistd.h>

static const struct step {
	const char *part;
	check_step *run;
} steps[] = {
	{ "catalog", check_integrity },	    { "catalog", check_rows },
	{ "originals", check_crash_files }, { "originals", check_symbol_files },
	{ "originals", check_strays },	    { "counts", check_counts },
	{ "search", check_search },	    { "reports", check_reports },
	{ "indexes", check_indexes },	    { "indexes", check_spare_indexes },
};

static bool take_step(struct inspection *in, const struct step *step, struct error *err)
{
	in->part = step->part;
	in->passed = 0;
	for (bool has_more = true; has_more;) {
		if (in->mends)
			db_begin_write(in->db, true);
		else
			db_begin_read(in->db);
		has_more = step->run(in);
		if (in->arena.failed)
			db_fail_for_memory(in->db);
		if (!db_end(in->db, err))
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

static bool begin(struct inspection *in, struct error *err)
{
	struct view *view = &in->view;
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
				 .store.settings = *settings,
				 .store.leftovers.lock = PTHREAD_MUTEX_INITIALIZER,
				 .mends = check->mends };
	bool ok = begin(&in, err) && inspect(&in, err);
	struct bitset *sets[] = { &in.lost_snapshots, &in.bad_reports,	  &in.bad_entries,
				  &in.bad_indexes,    &in.absent_indexes, &in.keyless };
	for (size_t i = 0; i < COUNT_OF(sets); i++)
		bitset_deinit(sets[i]);
	vector_deinit(&in.files);
	vector_deinit(&in.mended);
	arena_deinit(&in.arena);
	view_close(&in.view);
	return ok;
}
