#include "store/catalog/sqlite/file.h"

#include "base/log.h"
#include "store/catalog/engine.h"
#include "store/catalog/schema.h"
#include "store/catalog/sqlite/checkpoints.h"

struct file {
	struct home home;
	struct checkpoints *checkpoints;
	char path[];
};

static struct file *file_of(struct home *home)
{
	return (struct file *)home;
}

static struct db *connect_reader(struct home *home, struct error *err)
{
	return db_open(file_of(home)->path, err);
}

static void stop(struct home *home)
{
	checkpoints_stop(file_of(home)->checkpoints);
}

static void destroy(struct home *home)
{
	free(home);
}

static void follow(struct home *home, struct db *writer)
{
	checkpoints_follow(file_of(home)->checkpoints, writer);
}

static void purge(struct home *home, struct db *writer)
{
	checkpoints_pause(file_of(home)->checkpoints);
	db_empty_log(writer);
}

static void touch(struct db *db, void *unused)
{
	(void)unused;
	db_identify(db); // as a transaction that changes nothing would write nothing
}

// The last run may have been killed between a deletion and its purge.
static void purge_at_start(struct db *db)
{
	struct error err;
	db_empty_log(db);
	db_scrub_once(db);
	if (!db_end(db, &err))
		log_warning("deleted rows may linger in the catalog's files: %s", err.message);
}

static bool prepare_file(struct db *db, struct error *err)
{
	// So that the disk gets back what a backlog took. It holds only if it precedes every table.
	if (db_int(db, "PRAGMA page_count") == 0)
		db_script(db, "PRAGMA auto_vacuum = FULL");
	if (!db_end(db, err) || !schema_migrate(db, err))
		return false;
	if (db_identity(db) == 0)
		db_identify(db);
	db_script(db, "PRAGMA journal_mode = WAL;"
		      "PRAGMA journal_size_limit = 67108864;"
		      "PRAGMA cache_size = -4096;");
	if (!db_end(db, err))
		return false;
	purge_at_start(db);
	return true;
}

bool catalog_refuse_newer(const char *path, struct error *err)
{
	struct error fault = { 0 };
	struct db *db = db_open_to(DB_PEEK, path, &fault);
	if (db) {
		schema_version(db);
		db_end(db, &fault);
	}
	db_close(db);
	if (fault.code != ERR_UNSUPPORTED)
		return true;
	*err = fault;
	return false;
}

struct catalog *catalog_open(const char *path, struct error *err)
{
	size_t size = strlen(path) + 1;
	struct file *file = malloc(sizeof *file + size);
	if (!file) {
		error_no_memory(err);
		return NULL;
	}
	file->home = (struct home){
		.connect = connect_reader,
		.stop = stop,
		.destroy = destroy,
		.follow = follow,
		.purge = purge,
		.touch = touch,
	};
	memcpy(file->path, path, size);
	struct db *writer = catalog_refuse_newer(path, err) ? db_open(path, err) : NULL;
	if (writer && prepare_file(writer, err) &&
	    (file->checkpoints = checkpoints_start(file->path, err)))
		return catalog_start(&file->home, writer, err);
	db_close(writer);
	free(file);
	return NULL;
}
