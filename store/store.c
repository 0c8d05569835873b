#include "store/store.h"

#include "base/shortage.h"
#include "store/backup/marks.h"
#include "store/blobs/inventory.h"
#include "store/blobs/s3/bucket.h"
#include "store/catalog/postgres/shared.h"
#include "store/catalog/sqlite/file.h"
#include "store/cluster/cluster.h"
#include "store/jobs/index.h"
#include "store/jobs/lanes.h"
#include "store/jobs/retention.h"
#include "store/jobs/upgrade.h"
#include "store/jobs/worker_rules.h"
#include "store/known_tokens.h"
#include "store/watches.h"

#include <sys/stat.h>

static void recover_jobs(struct db *db, void *unused)
{
	(void)unused;
	queue_recover(db);
}

// With a new catalog, the blobs would pass for files that nothing owns.
static bool refuse_lost_catalog(const struct folder *folder, struct error *err)
{
	struct stat file;
	if (fstatat(folder->fd, CATALOG_FILE, &file, 0) == 0 && file.st_size > 0)
		return true;
	key_list blobs = { 0 };
	bool ok = blobs_list_files(folder, &blobs, err);
	if (ok && blobs.count > 0)
		ok = error_set(err, ERR_IO,
			       "%s holds crashes or symbol files, but its " CATALOG_FILE
			       " is missing or empty; put that back, restore a backup, or name "
			       "another folder with --data",
			       folder->path);
	vector_deinit(&blobs);
	return ok;
}

static bool open_catalog(struct store *store, struct error *err)
{
	if (store->settings.sharing.database)
		return cluster_join(store, err);
	if (refuse_lost_catalog(&store->folder, err))
		store->catalog = catalog_open(folder_path(&store->folder, CATALOG_FILE).text, err);
	return store->catalog;
}

bool store_open(struct store *store, const struct store_settings *settings, struct error *err)
{
	*store = store_unopened(settings);
	if (!folder_open(&store->folder, settings->folder, settings->disk_reserve, err) ||
	    !marks_refuse_all(&store->folder, err))
		return false;
	store->known_tokens = known_tokens_create();
	if (!store->known_tokens)
		return error_no_memory(err);
	// The catalog comes first: if it is from a newer build, nothing may be touched.
	if (!worker_rules_load(store, err) || !open_catalog(store, err))
		return false;
	store->watches = watches_start(err);
	return store->watches && spools_recover(&store->folder, err) &&
	       (store->bucket || blobs_collect(store, err)) && indexes_recover(store, err) &&
	       upgrade_begin(store, err) && retention_begin(store, err) &&
	       catalog_write(store->catalog, recover_jobs, NULL, err) && lanes_start(store, err) &&
	       (!store->bucket || cluster_start(store, err));
}

bool store_is_in_touch(struct store *store, struct error *err)
{
	if (!store->bucket)
		return true;
	bool lacks_catalog = catalog_is_away(store->catalog);
	bool lacks_bucket = bucket_is_away(store->bucket);
	if (lacks_catalog || lacks_bucket)
		return error_set(err, ERR_AWAY, "%s away",
				 !lacks_bucket	  ? "PostgreSQL is"
				 : !lacks_catalog ? "S3 is"
						  : "PostgreSQL and S3 are");
	return !store->bucket_refuses_files ||
	       error_set(err, ERR_AWAY, "S3 refuses to store files");
}

bool store_is_ready(struct store *store, struct error *err)
{
	return store_is_in_touch(store, err) && folder_check_room(&store->folder, 0, err);
}

void store_rest(struct store *store)
{
	shortage_forget();
	if (!store->bucket) // a node has a thread for that
		blobs_discard_leftovers(store);
	catalog_rest(store->catalog);
	content_release_packers();
}

void store_interrupt(struct store *store)
{
	lanes_interrupt(store);
	if (store->bucket)
		bucket_interrupt(store->bucket);
}

void store_close(struct store *store)
{
	// The last results to settle still wake lanes and watches, so those are freed afterwards.
	cluster_stop(store);
	lanes_stop(store);
	catalog_close(store->catalog);
	cluster_destroy(store);
	lanes_destroy(store);
	watches_stop(store->watches);
	known_tokens_destroy(store->known_tokens);
	vector_deinit(&store->leftovers.keys);
	folder_close(&store->folder);
	buffer_deinit(&store->grouping_rules);
}
