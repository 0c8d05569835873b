// Reads every original through, and compares it with the hash that it was stored under. Nothing
// here parses one.
#include "base/interner.h"
#include "store/backup/marks.h"
#include "store/blobs/s3/bucket.h"
#include "store/check/hashing.h"
#include "store/check/inspection.h"
#include "store/filing.h"

#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#define STRAY_FOLDER "strays"

struct ownership {
	int64_t owner;
	const char *key;
	bool holds;
};

static void read_ownership(struct db *db, void *context)
{
	struct ownership *ownership = context;
	ownership->holds =
		db_int(db,
		       "SELECT 1 FROM crash_files WHERE crash = $1 AND blob_key = $2 UNION ALL"
		       " SELECT 1 FROM symbol_files WHERE number = $1 AND blob_key = $2",
		       sql_int(ownership->owner), sql_text(ownership->key));
}

static bool read_afresh(struct inspection *in, transaction *read, void *context, struct error *err)
{
	if (in->store.bucket) // a check's two connections are far from the limit
		return catalog_read(in->store.catalog, read, context, err);
	struct db *now =
		db_open_to(DB_READ, folder_path(&in->store.folder, CATALOG_FILE).text, err);
	if (now)
		read(now, context);
	bool ok = now && db_end(now, err);
	db_close(now);
	return ok;
}

// A server that is running may have deleted it since this transaction began. It removes the row
// first, so a newer transaction can tell.
static bool is_still_owned(struct inspection *in, int64_t owner, const char *key)
{
	if (in->mends || in->view.is_unguarded)
		return true;
	struct error err;
	struct ownership ownership = { owner, key, false };
	if (!read_afresh(in, read_ownership, &ownership, &err))
		db_fail(in->db, &err);
	return ownership.holds;
}

// Whether a failure to hash a file shows it to be lost. Trouble of another kind ends the check.
static bool is_a_loss(struct inspection *in, int64_t owner, const char *key,
		      const struct error *err)
{
	if (err->code != ERR_NOT_FOUND && err->code != ERR_MALFORMED)
		db_fail(in->db, err);
	return !db_has_failed(in->db) &&
	       (err->code == ERR_MALFORMED || is_still_owned(in, owner, key));
}

// Returns where it now is, or NULL, which fails the transaction.
static const char *set_aside(struct inspection *in, const char *key)
{
	const struct folder *folder = &in->store.folder;
	const char *kind_end = strchr(key, '/'), *name = strrchr(key, '/') + 1, *place;
	int copies = 0;
	do
		place = arena_printf(&in->arena, STRAY_FOLDER "/%.*s-%s%s%.0d",
				     (int)(kind_end - key), key, name, copies ? "." : "", copies);
	while (++copies && folder_has(folder, place));
	mkdirat(folder->fd, STRAY_FOLDER, 0700);
	if (!in->arena.failed && renameat(folder->fd, key, folder->fd, place) == 0)
		return place;
	struct error err;
	error_from_errno(&err, "cannot move %s to " STRAY_FOLDER "/", key);
	if (in->arena.failed)
		error_no_memory(&err);
	db_fail(in->db, &err);
	return NULL;
}

// Crashes

struct suspect {
	int64_t number;
	const char *id, *pin;
	const char *report_id; // from its sender, or else from its report
	struct bytes annotations;
	VECTOR(struct submitted_file) files; // only their names and hashes
	const char *blob_keys;		     // for a message
};

// Returns whether each could be read.
static bool hash_files(struct inspection *in, struct suspect *crash)
{
	bool is_whole = true;
	struct rows rows = db_query(in->db,
				    "SELECT ordinal, name, size, blob_key, packed FROM crash_files"
				    " WHERE crash = $1 ORDER BY ordinal",
				    sql_int(crash->number));
	while (rows_next(&rows)) {
		bool is_snapshot = column_int(&rows, 0) == 0;
		struct submitted_file file = { .name = column_copy_text(&rows, 1, &in->arena)
							       ?: "" };
		uint64_t size = (uint64_t)column_int(&rows, 2);
		const char *key = column_text(&rows, 3);
		struct digest *sha256 = &file.spool.sha256;
		struct error err;
		bool ok = key ? hash_blob(&in->store, key, size, sha256, &err)
			      : hash_packed(column_bytes(&rows, 4), "its copy in the catalog", size,
					    sha256, &err);
		if (!ok && is_a_loss(in, crash->number, key, &err))
			tell(in, VERDICT_LOST, "the %s%.200s of crash %s: %s",
			     is_snapshot ? "snapshot" : "attachment ", is_snapshot ? "" : file.name,
			     crash->id, err.message);
		if (!ok && is_snapshot)
			note_number(in, &in->lost_snapshots, crash->number);
		if (key)
			crash->blob_keys =
				arena_printf(&in->arena, "%s; see %s", crash->blob_keys, key);
		if (!vector_push(&crash->files, file))
			db_fail_for_memory(in->db);
		is_whole &= ok;
	}
	return is_whole && !db_has_failed(in->db);
}

// A crash's files have no hashes of their own, but its resend keys take them all in. Returns the
// crash that has this one's, or 0.
static int64_t owner_of_key(struct inspection *in, const struct submission *sent, const char *pin,
			    struct digest *key)
{
	struct error err;
	if (!submission_hash(sent, pin, key, &err))
		db_fail(in->db, &err);
	return db_int(in->db, "SELECT crash FROM resend_keys WHERE resend_key = $1",
		      sql_bytes(digest_bytes(key)));
}

static void compare_hashes(struct inspection *in, const struct suspect *crash)
{
	struct db *db = in->db;
	struct submission bare = { .files = crash->files.items, .file_count = 1 }, sent = bare;
	sent.file_count = crash->files.count;
	sent.annotations = crash->annotations;
	struct digest key, bare_key;
	if (owner_of_key(in, &sent, crash->pin, &key) == crash->number)
		return;
	sent.report_id = crash->report_id;
	if (owner_of_key(in, &sent, crash->pin, &key) == crash->number)
		return;
	bool has_sound_snapshot = owner_of_key(in, &bare, crash->pin, &bare_key);
	if (!db_int(db, "SELECT 1 FROM resend_keys WHERE crash = $1 AND is_report_id = 0",
		    sql_int(crash->number))) {
		if (found(in, "crash %s has no hash, so its files are taken as they are",
			  crash->id))
			db_run(db,
			       "INSERT INTO resend_keys VALUES ($2, $1, 0), ($3, $1, 0)"
			       " ON CONFLICT DO NOTHING",
			       sql_int(crash->number), sql_bytes(digest_bytes(&key)),
			       sql_bytes(digest_bytes(&bare_key)));
		return;
	}
	if (!has_sound_snapshot)
		note_number(in, &in->lost_snapshots, crash->number);
	if (!db_has_failed(db))
		tell(in, VERDICT_LOST, "the %s of crash %s: not what was sent%s",
		     has_sound_snapshot ? "attachments or annotations" : "snapshot", crash->id,
		     crash->blob_keys);
}

bool check_crash_files(struct inspection *in)
{
	struct rows rows = db_query(in->db,
				    "SELECT number, id, pinned_product, report_id, annotations"
				    " FROM crashes LEFT JOIN submissions ON crash = number"
				    " WHERE number > $1 ORDER BY number LIMIT $2",
				    sql_int(in->passed), sql_int(CHECK_PAGE));
	int count = 0;
	for (; rows_next(&rows); count++) {
		struct suspect crash = {
			.number = in->passed = column_int(&rows, 0),
			.id = column_text(&rows, 1) ?: "",
			.pin = column_text(&rows, 2),
			.report_id = column_text(&rows, 3),
			.annotations = column_bytes(&rows, 4),
			.blob_keys = "",
		};
		if (hash_files(in, &crash) && crash.files.count > 0) // or its dump has expired
			compare_hashes(in, &crash);
		vector_deinit(&crash.files);
	}
	in->check->crashes += count;
	return count == CHECK_PAGE;
}

// Symbol files

// One that is damaged has to go from its place, or the server would say that it holds the file, and
// no uploader would send it again.
bool check_symbol_files(struct inspection *in)
{
	struct rows row = db_query(in->db,
				   "SELECT number, name, sha256, blob_key, size FROM symbol_files"
				   " WHERE number > $1 ORDER BY number LIMIT 1",
				   sql_int(in->passed));
	if (!rows_next(&row))
		return false;
	in->passed = column_int(&row, 0);
	in->check->symbol_files++;
	const char *name = column_text(&row, 1) ?: "", *sha256 = column_text(&row, 2) ?: "";
	const char *key = column_text(&row, 3) ?: "";
	struct digest digest;
	struct error err;
	bool ok = hash_blob(&in->store, key, (uint64_t)column_int(&row, 4), &digest, &err) &&
		  (strcmp(digest.hex, sha256) == 0 ||
		   error_set(&err, ERR_MALFORMED, "%s is not what was sent", key));
	if (ok || !is_a_loss(in, in->passed, key, &err))
		return true;
	const char *place = in->mends && err.code == ERR_MALFORMED ? set_aside(in, key) : NULL;
	tell(in, VERDICT_LOST, "the symbol file %.200s (SHA-256 %s): %s%s%s; upload it again", name,
	     sha256, err.message, place ? ", and is now " : "", place ?: "");
	return true;
}

// Files that nothing owns

static bool is_there(struct inspection *in, const char *key)
{
	struct error err;
	if (!in->store.bucket)
		return folder_has(&in->store.folder, key);
	if (bucket_size(in->store.bucket, key, &(uint64_t){ 0 }, &err))
		return true;
	if (err.code != ERR_NOT_FOUND)
		db_fail(in->db, &err);
	return false;
}

static void take_stray(struct inspection *in, const char *key)
{
	if (folder_has(&in->store.folder, BACKUP_MARK)) {
		tell(in, VERDICT_NOTE, "%s is left from a backup that was interrupted", key);
		return;
	}
	const char *place = in->mends ? set_aside(in, key) : NULL;
	if (place || !in->mends)
		tell(in, place ? VERDICT_MENDED : VERDICT_MENDABLE,
		     "nothing in the catalog owns %s%s%s", key, place ? ", which is now " : "",
		     place ?: "");
}

// A blob is listed as loose from before it exists until after it has gone. So a file that was there
// before this transaction and is there after it must be among these, even under a running server.
bool check_strays(struct inspection *in)
{
	struct interner known = { 0 };
	struct rows rows =
		db_query(in->db, "SELECT blob_key FROM crash_files WHERE blob_key IS NOT NULL"
				 " UNION ALL SELECT blob_key FROM symbol_files"
				 " UNION ALL SELECT blob_key FROM staged_files"
				 " UNION ALL SELECT blob_key FROM loose_blobs");
	while (rows_next(&rows))
		intern(&known, column_bytes(&rows, 0));
	vector_each(key, &in->files) {
		bool is_unknown = intern_is_new(&known, bytes_of_string(key->text));
		if (known.failed)
			db_fail_for_memory(in->db);
		if (is_unknown && !db_has_failed(in->db) && is_there(in, key->text))
			take_stray(in, key->text);
	}
	interner_deinit(&known);
	return false;
}
