#include "store/jobs/index.h"

#include "base/interner.h"
#include "base/log.h"
#include "store/blobs/cache.h"
#include "store/blobs/remote.h"
#include "store/blobs/s3/bucket.h"
#include "unwind/include/engine.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#define DOWNLOAD_LOCKS 64
#define QUOTE(token) #token
#define SUFFIX_FOR(version) ".v" QUOTE(version)
#define INDEX_SUFFIX SUFFIX_FOR(UNSPOOL_INDEX_VERSION)

const int index_version = UNSPOOL_INDEX_VERSION;

static void retry_modules(struct db *db, void *unused)
{
	(void)unused;
	modules_retry(db);
}

bool indexes_recover(struct store *store, struct error *err)
{
	return folder_prune(&store->folder, INDEX_FOLDER, INDEX_PATTERN, "*" INDEX_SUFFIX, err) &&
	       folder_drop_spares(&store->folder, err) &&
	       catalog_write_unsynced(store->catalog, retry_modules, NULL, err);
}

static struct index_place place_of(const char *files_hash, int64_t version)
{
	struct index_place name;
	snprintf(name.text, sizeof name.text, INDEX_FOLDER "/%s.v%" PRId64, files_hash, version);
	return name;
}

struct index_place index_place(const char *files_hash)
{
	return place_of(files_hash, UNSPOOL_INDEX_VERSION);
}

struct path index_path(const struct store *store, const char *files_hash)
{
	return folder_path(&store->folder, index_place(files_hash).text);
}

bool index_is_current(const struct module *module)
{
	return !module->error && module->changes == 0 &&
	       module->index_version == UNSPOOL_INDEX_VERSION;
}

bool index_is_usable(const struct store *store, const struct module *module)
{
	if (module->is_companion || !index_is_current(module))
		return module->is_companion;
	if (!store->bucket)
		return access(index_path(store, module->files_hash).text, F_OK) == 0;
	return bucket_size(store->bucket, index_place(module->files_hash).text, &(uint64_t){ 0 },
			   &(struct error){ 0 });
}

static bool open_copy(const struct store *store, const char *files_hash, int *fd, struct error *err)
{
	struct path path = index_path(store, files_hash);
	*fd = open(path.text, O_RDONLY | O_CLOEXEC);
	if (*fd >= 0 && store->bucket)
		cache_touch(*fd);
	return *fd >= 0 || error_from_errno(err, "cannot open %s", path.text);
}

static bool move_in(struct store *store, struct spool *spool, uint64_t size, const char *files_hash,
		    struct error *err)
{
	mkdirat(store->folder.fd, INDEX_FOLDER, 0700); // a cache may be cleared at any time
	if (rename(spool->path, index_path(store, files_hash).text) != 0)
		return error_from_errno(err, "cannot store an index");
	spool_disown(spool);
	cache_add(store, size);
	return true;
}

static bool download(struct store *store, const char *files_hash, int *fd, struct error *err)
{
	struct spool spool = spool_in(&store->folder, 0);
	bool ok = remote_fetch(store, index_place(files_hash).text, &spool, err) &&
		  move_in(store, &spool, spool_size(&spool), files_hash, err);
	if (ok) {
		meter_tick(&store->meters, METER_INDEX_DOWNLOADED);
		*fd = spool.content.fd;
		spool.content.fd = -1;
	}
	spool_deinit(&spool);
	return ok;
}

// A new release's crashes come all at once, and would each download the same file.
static pthread_mutex_t *lock_for(const char *files_hash)
{
	static pthread_mutex_t locks[] = { [0 ... DOWNLOAD_LOCKS - 1] = PTHREAD_MUTEX_INITIALIZER };
	return &locks[hash_bytes(bytes_of_string(files_hash), 0) % DOWNLOAD_LOCKS];
}

bool index_open_file(struct worker *worker, const char *files_hash, int *fd, struct error *err)
{
	struct store *store = worker->store;
	if (open_copy(store, files_hash, fd, err) || err->code != ERR_NOT_FOUND || !store->bucket)
		return *fd >= 0;
	int64_t start = clock_steady();
	pthread_mutex_lock(lock_for(files_hash));
	bool ok = open_copy(store, files_hash, fd, err) || download(store, files_hash, fd, err);
	pthread_mutex_unlock(lock_for(files_hash));
	worker->channel.deadline += clock_steady() - start;
	return ok;
}

static void queue_rebuild(struct db *db, void *module)
{
	queue_add(db, LANE_INDEX, JOB_INDEX, *(const int64_t *)module);
}

enum outcome index_open(struct worker *worker, const struct module *module, int *fd,
			struct error *err)
{
	struct store *store = worker->store;
	*fd = -1;
	if (index_is_current(module)) {
		if (index_open_file(worker, module->files_hash, fd, err))
			return OUTCOME_DONE;
		if (err->code != ERR_NOT_FOUND)
			return OUTCOME_TROUBLE;
	}
	if (!catalog_write_unsynced(store->catalog, queue_rebuild, (void *)&module->number, err))
		return OUTCOME_TROUBLE;
	lane_expect_job(store, LANE_INDEX, 0);
	return OUTCOME_AGAIN;
}

// An index that is left behind only takes up room.
static void remove_from_bucket(const struct store *store, struct index_place place)
{
	if (store->bucket)
		bucket_remove(store->bucket, place.text, &(struct error){ 0 });
}

// There is no telling whether the bucket's is any better.
void index_discard_damaged(const struct store *store, const char *files_hash)
{
	remove_from_bucket(store, index_place(files_hash));
	struct path path = index_path(store, files_hash);
	if (unlink(path.text) == 0)
		log_warning("%s is damaged, and will be rebuilt", path.text);
}

struct path index_sym_path(const struct store *store, const char *files_hash)
{
	char name[128];
	snprintf(name, sizeof name, SPARE_FOLDER "/%s.sym", files_hash);
	return folder_path(&store->folder, name);
}

// The index may be retired at any moment. That removes it first and the file second, and this goes
// the other way round, so one of the two sees to it.
bool index_keep_sym(struct store *store, const char *from, uint64_t size, const char *files_hash)
{
	struct path path = index_sym_path(store, files_hash);
	mkdirat(store->folder.fd, SPARE_FOLDER, 0700);
	if (rename(from, path.text) != 0)
		return false;
	if (access(index_path(store, files_hash).text, F_OK) != 0)
		unlink(path.text);
	cache_add(store, size);
	return true;
}

void index_retire(const struct store *store, const char *files_hash, const char *current_hash)
{
	if (!files_hash || strcmp(files_hash, current_hash ?: "") == 0)
		return;
	unlink(index_path(store, files_hash).text);
	unlink(index_sym_path(store, files_hash).text);
	remove_from_bucket(store, index_place(files_hash));
}

bool index_publish(struct store *store, struct spool *output, const char *files_hash,
		   struct error *err)
{
	struct content index = { 0 }; // the worker has written it behind the spool's back
	bool ok = !store->bucket ||
		  (content_open(&index, output->path, err) &&
		   bucket_put(store->bucket, index_place(files_hash).text, &index, err));
	ok = ok && move_in(store, output, index.file_size, files_hash, err);
	content_deinit(&index);
	return ok;
}

void index_retire_older(const struct store *store, const struct module *module)
{
	if (module->index_version != UNSPOOL_INDEX_VERSION)
		remove_from_bucket(store, place_of(module->files_hash, module->index_version));
}
