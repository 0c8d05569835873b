#include "store/catalog/sqlite/resyncing.h"

#include "base/log.h"
#include "base/vector.h"
#include "store/catalog/sqlite/layer.h"

#include <errno.h>
#include <pthread.h>
#include <sys/queue.h>

struct extent {
	sqlite3_int64 start, end;
};

// Of one file, for all its connections, since a sync through one covers the writes of another.
struct debt {
	LIST_ENTRY(debt) link;
	unsigned users; // these two are under `debts_lock`

	pthread_mutex_t lock; // held through each write and sync
	VECTOR(struct extent) unsynced;
	bool needs_rewriting;
	char path[];
};

struct debtor {
	struct overlay overlay;
	struct debt *debt;
};

static int cover(struct overlay *overlay, const char *path);
static struct layer layer = {
	.name = "resyncing",
	.kinds = SQLITE_OPEN_MAIN_DB | SQLITE_OPEN_WAL,
	.overlay_size = sizeof(struct debtor),
	.cover = cover,
};
static pthread_mutex_t debts_lock = PTHREAD_MUTEX_INITIALIZER;
static LIST_HEAD(, debt) debts;
static _Thread_local int cause;

static const struct debtor *debtor_of(const sqlite3_file *file)
{
	return (struct debtor *)layer_overlay(&layer, file);
}

static struct debt *join_debt(const char *path)
{
	pthread_mutex_lock(&debts_lock);
	struct debt *debt = LIST_FIRST(&debts);
	while (debt && strcmp(debt->path, path) != 0)
		debt = LIST_NEXT(debt, link);
	size_t size = strlen(path) + 1;
	if (!debt && (debt = calloc(1, sizeof *debt + size))) {
		pthread_mutex_init(&debt->lock, NULL);
		memcpy(debt->path, path, size);
		LIST_INSERT_HEAD(&debts, debt, link);
	}
	if (debt)
		debt->users++;
	pthread_mutex_unlock(&debts_lock);
	return debt;
}

static void leave_debt(struct debt *debt)
{
	pthread_mutex_lock(&debts_lock);
	if (--debt->users == 0) {
		LIST_REMOVE(debt, link);
		vector_deinit(&debt->unsynced);
		free(debt);
	}
	pthread_mutex_unlock(&debts_lock);
}

static bool note(struct debt *debt, struct extent written)
{
	if (debt->unsynced.count == 0)
		return vector_offer(&debt->unsynced, written);
	struct extent *last = vector_last(&debt->unsynced);
	if (written.start < last->start || written.start > last->end)
		return vector_offer(&debt->unsynced, written);
	last->end = written.end > last->end ? written.end : last->end;
	return true;
}

static int noting_cause(int status)
{
	if (status != SQLITE_OK)
		cause = errno;
	return status;
}

static int write_noted(sqlite3_file *file, const void *data, int size, sqlite3_int64 offset)
{
	const struct debtor *d = debtor_of(file);
	pthread_mutex_lock(&d->debt->lock);
	int status = note(d->debt, (struct extent){ offset, offset + size })
			     ? noting_cause(d->overlay.lower->xWrite(file, data, size, offset))
			     : SQLITE_IOERR_NOMEM;
	pthread_mutex_unlock(&d->debt->lock);
	return status;
}

// The bytes come from the page cache, so this is done before the kernel has reason to drop them.
static int rewrite(sqlite3_file *file)
{
	const struct debtor *d = debtor_of(file);
	uint8_t piece[64 * KIB];
	sqlite3_int64 file_size;
	int status = d->overlay.lower->xFileSize(file, &file_size);
	vector_each(extent, &d->debt->unsynced) {
		sqlite3_int64 end = extent->end < file_size ? extent->end : file_size;
		for (sqlite3_int64 at = extent->start; at < end && !status; at += sizeof piece) {
			int size = (int)min_u64((uint64_t)(end - at), sizeof piece);
			status = d->overlay.lower->xRead(file, piece, size, at)
					 ?: d->overlay.lower->xWrite(file, piece, size, at);
		}
	}
	d->debt->needs_rewriting = status != SQLITE_OK;
	return status;
}

static int sync_truly(sqlite3_file *file, int flags)
{
	const struct debtor *d = debtor_of(file);
	pthread_mutex_lock(&d->debt->lock);
	int status = d->debt->needs_rewriting ? rewrite(file) : SQLITE_OK;
	status = noting_cause(status ?: d->overlay.lower->xSync(file, flags));
	if (status == SQLITE_OK) {
		d->debt->unsynced.count = 0;
	} else if (!d->debt->needs_rewriting) {
		rewrite(file);
		// A checkpoint's failure reaches no request.
		log_error("cannot sync %s: %s", d->debt->path, strerrordesc_np(cause));
	}
	pthread_mutex_unlock(&d->debt->lock);
	return status;
}

static int close_file(sqlite3_file *file)
{
	leave_debt(debtor_of(file)->debt);
	return debtor_of(file)->overlay.lower->xClose(file);
}

static int cover(struct overlay *overlay, const char *path)
{
	overlay->methods.xWrite = write_noted;
	overlay->methods.xSync = sync_truly;
	overlay->methods.xClose = close_file;
	return (((struct debtor *)overlay)->debt = join_debt(path)) ? SQLITE_OK : SQLITE_NOMEM;
}

static void register_layer(void)
{
	layer_register(&layer, NULL);
}

const char *resyncing_vfs(void)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;
	pthread_once(&once, register_layer);
	return layer.name;
}

int resyncing_take_cause(void)
{
	int taken = cause;
	cause = 0;
	return taken;
}
