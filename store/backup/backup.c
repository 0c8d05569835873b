#include "store/backup/backup.h"
#include "store/admin_token.h"

#include "base/interner.h"
#include "base/log.h"
#include "store/backup/destination.h"
#include "store/backup/harvest.h"
#include "store/backup/marks.h"
#include "store/blobs/inventory.h"
#include "store/catalog/sqlite/copying.h"
#include "store/tokens.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

// Each takes what came during the one before, so that little is left for the catalog's moment.
#define EARLY_PASSES 3
#define MAX_MOMENTS 1000

struct transfer {
	struct view source;
	struct folder destination;
	struct backup_summary *summary;
	int draft;		   // the catalog's copy
	struct interner originals; // its blobs
};

// The file decides what the admin token is, whatever the catalog says, so any moment's will do.
static bool copy_admin_token(struct transfer *transfer, struct error *err)
{
	const struct folder *source = &transfer->source.folder;
	int fd = openat(source->fd, ADMIN_TOKEN_FILE, O_RDONLY | O_CLOEXEC);
	if (fd < 0)
		return errno == ENOENT ||
		       error_from_errno(err, "cannot open %s/" ADMIN_TOKEN_FILE, source->path);
	int draft = draft_begin(&transfer->destination, 0, err);
	bool ok = draft >= 0 &&
		  (blob_read_through(fd, draft, &(struct digest){ 0 }, err) ||
		   error_set(err, ERR_IO, "cannot copy " ADMIN_TOKEN_FILE ": %s", err->message)) &&
		  draft_keep(&transfer->destination, draft, ADMIN_TOKEN_FILE, err);
	if (draft >= 0)
		close(draft);
	close(fd);
	return ok;
}

static bool draft_catalog(struct transfer *transfer, struct error *err)
{
	struct db *db = transfer->source.db;
	transfer->summary->catalog_size = catalog_copy_size(db);
	transfer->draft = draft_begin(&transfer->destination, transfer->summary->catalog_size, err);
	return transfer->draft >= 0 &&
	       catalog_copy(db, folder_path(&transfer->destination, DRAFT_FILE).text, err);
}

// The moment is that of a transaction all of whose blobs have been copied. A server removes a blob
// only after its row, so one that has gone is no concern of the next transaction's.
static bool seize_moment(struct transfer *transfer, struct harvest *harvest, struct error *err)
{
	struct db *db = transfer->source.db;
	for (int tries = 0; tries < MAX_MOMENTS; tries++) {
		harvest->has_missed = false;
		db_begin_read(db);
		bool ok = harvest_rest(harvest, err) &&
			  (harvest->has_missed || draft_catalog(transfer, err));
		if (!db_end(db, err) || !ok)
			return false;
		if (!harvest->has_missed)
			return true;
	}
	return error_set(
		err, ERR_CONFLICT,
		"crashes are being deleted faster than they can be copied; try again later");
}

static bool draft_all(struct transfer *transfer, struct error *err)
{
	struct harvest harvest = { &transfer->source, &transfer->destination, transfer->summary,
				   .has_missed = false };
	bool ok = true;
	for (int pass = 0; ok && pass < EARLY_PASSES; pass++)
		ok = harvest_ahead(&harvest, err);
	return ok && copy_admin_token(transfer, err) && seize_moment(transfer, &harvest, err);
}

// If a server has started under the view, what was read counts for nothing, not even as an error.
static bool draft_all_soundly(struct transfer *transfer, struct error *err)
{
	struct view *source = &transfer->source;
	for (const char *path = source->folder.path;;) {
		bool ok = draft_all(transfer, err);
		if (view_has_held(source))
			return ok;
		if (transfer->draft >= 0)
			close(transfer->draft);
		transfer->draft = -1;
		view_close(source);
		if (!view_open(source, path, err))
			return false;
	}
}

static void look_for_losses(struct db *db, struct transfer *transfer)
{
	struct rows rows = db_query(
		db,
		"SELECT blob_key, f.size, 'crash ' || id FROM crash_files f"
		" JOIN crashes ON number = crash WHERE blob_key IS NOT NULL"
		" UNION ALL SELECT blob_key, size, 'the symbol file ' || name FROM symbol_files");
	while (rows_next(&rows)) {
		const char *key = column_text(&rows, 0) ?: "";
		intern(&transfer->originals, bytes_of_string(key));
		if (blob_lies_in(&transfer->destination, key, (uint64_t)column_int(&rows, 1)))
			continue;
		log_error("%s/%s, of %s, is missing or damaged, and was not copied",
			  transfer->source.folder.path, key, column_text(&rows, 2) ?: "");
		transfer->summary->lost_files++;
	}
	if (transfer->originals.failed)
		db_fail_for_memory(db);
}

// What is said of the copy is read from the copy. A damaged one must not replace a whole one.
static bool inspect_draft(struct transfer *transfer, struct error *err)
{
	struct db *db =
		db_open_to(DB_PEEK, folder_path(&transfer->destination, DRAFT_FILE).text, err);
	if (!db)
		return false;
	db_begin_read(db);
	struct rows verdict = db_query(db, "PRAGMA quick_check(1)");
	if (rows_next(&verdict) && strcmp(column_text(&verdict, 0) ?: "", "ok") != 0) {
		error_set(err, ERR_MALFORMED, "it is damaged");
		db_fail(db, err);
	}
	transfer->summary->crashes = db_int(db, "SELECT count(*) FROM crashes");
	transfer->summary->symbol_files = db_int(db, "SELECT count(*) FROM symbol_files");
	look_for_losses(db, transfer);
	bool ok = db_end(db, err);
	db_close(db);
	return ok || error_set(err, err->code,
			       "the copy of %s/" CATALOG_FILE
			       " was not kept: %s; see `unspoold check --dry-run`",
			       transfer->source.folder.path, err->message);
}

static bool sync_all(const struct folder *folder, struct error *err)
{
	return (syncfs(folder->fd) == 0 && fsync(folder->fd) == 0) ||
	       error_from_errno(err, "cannot sync %s", folder->path);
}

// So that a crash which has been erased leaves the backup too.
static bool remove_spares(struct transfer *transfer, struct error *err)
{
	const struct folder *folder = &transfer->destination;
	key_list files = { 0 };
	bool ok = blobs_list_files(folder, &files, err);
	for (size_t i = 0; ok && i < files.count; i++) {
		const char *key = files.items[i].text;
		bool is_spare = intern_is_new(&transfer->originals, bytes_of_string(key));
		ok = !transfer->originals.failed || error_no_memory(err);
		if (ok && is_spare) {
			ok = unlinkat(folder->fd, key, 0) == 0 ||
			     error_from_errno(err, "cannot remove %s/%s", folder->path, key);
			transfer->summary->removed_files += ok;
		}
	}
	vector_deinit(&files);
	return ok;
}

static bool run(struct transfer *transfer, struct error *err)
{
	const struct folder *destination = &transfer->destination;
	return draft_all_soundly(transfer, err) && inspect_draft(transfer, err) &&
	       sync_all(destination, err) &&
	       draft_keep(destination, transfer->draft, CATALOG_FILE, err) &&
	       sync_all(destination, err) && remove_spares(transfer, err) &&
	       sync_all(destination, err);
}

static struct transfer transfer_for(struct backup_summary *summary)
{
	*summary = (struct backup_summary){ 0 };
	return (struct transfer){ .destination.fd = -1, .summary = summary, .draft = -1 };
}

static void transfer_deinit(struct transfer *transfer)
{
	if (transfer->draft >= 0)
		close(transfer->draft);
	interner_deinit(&transfer->originals);
	destination_close(&transfer->destination);
	view_close(&transfer->source);
}

// A backup that is being read must not be brought up to date meanwhile, nor the other way round.
static bool hold_if_backup(const struct folder *source, struct error *err)
{
	return !folder_has(source, BACKUP_MARK) || flock(source->fd, LOCK_SH | LOCK_NB) == 0 ||
	       error_set(err, ERR_CONFLICT, "a backup into %s is under way; wait for it to end",
			 source->path);
}

bool backup_make(const char *data, const char *backup, uint64_t reserve,
		 struct backup_summary *summary, struct error *err)
{
	struct transfer transfer = transfer_for(summary);
	const struct folder *source = &transfer.source.folder;
	bool ok = view_open(&transfer.source, data, err) && hold_if_backup(source, err) &&
		  destination_open(&transfer.destination, backup, BACKUP_MARK, source, reserve,
				   err) &&
		  destination_is_ancestor(&transfer.destination, &transfer.source, err) &&
		  run(&transfer, err);
	transfer_deinit(&transfer);
	return ok;
}

bool backup_restore(const char *backup, const char *data, struct backup_summary *summary,
		    struct error *err)
{
	struct transfer transfer = transfer_for(summary);
	const struct folder *source = &transfer.source.folder;
	bool ok = view_open(&transfer.source, backup, err) &&
		  (folder_has(source, BACKUP_MARK) ||
		   error_set(err, ERR_WRONG_KIND, "%s is a data folder, not a backup", backup)) &&
		  hold_if_backup(source, err) &&
		  destination_open(&transfer.destination, data, RESTORE_MARK, source, 0, err) &&
		  run(&transfer, err) && folder_remove(&transfer.destination, RESTORE_MARK, err);
	transfer_deinit(&transfer);
	return ok;
}
