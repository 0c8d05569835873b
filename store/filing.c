#include "store/filing.h"

#include "base/file.h"
#include "base/log.h"
#include "base/text.h"
#include "store/clock.h"
#include "store/dropped.h"
#include "store/dump_total.h"
#include "store/expired_imports.h"
#include "store/jobs/lanes.h"
#include "store/search/entries.h"

#define MAX_LABEL_SIZE 256 // as in a report
// Long enough to slow senders down, and too short for any of them to give up.
#define LAG_PATIENCE 250
#define LAG_WARNING_INTERVAL (60 * SECOND)
#define SPILL_SHRINKAGE 4
#define MAX_PACKED_SNAPSHOT_SIZE (8 * MIB) // as it is read back whole

// A pinned token has keys of its own, so that a resend tells it nothing of other products.
bool submission_hash(const struct submission *sent, const char *pin, struct digest *key,
		     struct error *err)
{
	struct hasher hasher = { 0 };
	if (pin) {
		hasher_add_field(&hasher, bytes_of_string("pinned"));
		hasher_add_field(&hasher, bytes_of_string(pin));
	}
	hasher_add_field(&hasher, bytes_of_string("content"));
	hasher_add_field(&hasher, bytes_of_string(sent->report_id ?: ""));
	hasher_add_field(&hasher, sent->annotations);
	for (size_t i = 0; i < sent->file_count; i++) {
		hasher_add_field(&hasher, bytes_of_string(i > 0 ? sent->files[i].name : ""));
		hasher_add_field(&hasher, digest_bytes(&sent->files[i].spool.sha256));
	}
	return hasher_finish(&hasher, key, err);
}

static const char *product_of(const struct filing *filing)
{
	return filing->pinned_product ?: filing->submission.product;
}

static bool hash_id(const struct filing *filing, const char *kind, struct digest *key,
		    struct error *err)
{
	struct hasher hasher = { 0 };
	hasher_add_field(&hasher, bytes_of_string(kind));
	hasher_add_field(&hasher, bytes_of_string(product_of(filing) ?: ""));
	hasher_add_field(&hasher, bytes_of_string(filing->submission.report_id ?: ""));
	return hasher_finish(&hasher, key, err);
}

// Without the reporter's id, a resend has to bring nothing new: it is the same in every part, or is
// the snapshot by itself. Two devices can fail byte for byte alike, and differ in an annotation.
static bool make_resend_keys(struct filing *filing, struct error *err)
{
	const struct submission *sent = &filing->submission;
	const struct submission bare = { .files = sent->files, .file_count = 1 };
	return hash_id(filing, "report id", &filing->id_key, err) &&
	       (!sent->lacks_dump || hash_id(filing, "no dump", &filing->dumpless_key, err)) &&
	       submission_hash(sent, filing->pinned_product, &filing->content_key, err) &&
	       submission_hash(&bare, filing->pinned_product, &filing->bare_key, err);
}

// The most that a file which is on disk may take in the catalog, packed; or 0, if it is too large.
static size_t allowance_for(const struct submission *sent, size_t ordinal)
{
	const struct spool *spool = &sent->files[ordinal].spool;
	size_t limit = ordinal == 0 ? MAX_PACKED_SNAPSHOT_SIZE : spool->memory_limit;
	return spool->content.in_file && spool_size(spool) < limit
		       ? spool_size(spool) / SPILL_SHRINKAGE
		       : 0;
}

uint64_t submission_spill_memory(const struct submission *sent)
{
	uint64_t size = 0;
	for (size_t i = 0; i < sent->file_count; i++)
		size += allowance_for(sent, i);
	return size;
}

static bool pack_spilled(struct submitted_file *file, size_t allowance)
{
	struct bytes plain = { 0 };
	bool ok = allowance > 0 &&
		  file_map_fd(file->spool.content.fd, &plain, &(struct error){ 0 }) &&
		  content_pack_within(plain, allowance, &file->packed);
	file_unmap(&plain);
	if (!ok)
		buffer_deinit(&file->packed);
	return ok;
}

// A small file is packed. It can then ride in the catalog's own commit, and costs no sync of its
// own.
static bool put_file(struct filing *filing, size_t ordinal, struct error *err)
{
	struct submitted_file *file = &filing->submission.files[ordinal];
	const struct content *content = &file->spool.content;
	if (content->in_file && !pack_spilled(file, allowance_for(&filing->submission, ordinal)))
		return blob_put(filing->store, "crashes", &file->spool, &file->blob, err);
	return (content->in_file ||
		content_pack(buffer_bytes(&content->memory), &file->packed, err)) &&
	       blob_put_packed(filing->store, &file->packed, &file->blob, err);
}

static void insert_file(struct db *db, int64_t crash, size_t ordinal,
			const struct submitted_file *file)
{
	const char *key = file->blob.text[0] ? file->blob.text : NULL;
	db_run(db,
	       "INSERT INTO crash_files (crash, ordinal, name, size, blob_key, packed, packed_size)"
	       " VALUES ($1, $2, $3, $4, $5, $6, nullif($7, 0))",
	       sql_int(crash), sql_int((int64_t)ordinal), sql_text(file->name),
	       sql_int((int64_t)spool_size(&file->spool)), sql_text(key),
	       key ? sql_null() : sql_bytes(buffer_bytes(&file->packed)),
	       sql_int(key ? (int64_t)file->packed.size : 0));
	if (key)
		blob_adopt(db, key);
}

static int64_t crash_with_key(struct db *db, const struct digest *key)
{
	return db_int(db, "SELECT crash FROM resend_keys WHERE resend_key = $1",
		      sql_bytes(digest_bytes(key)));
}

static void add_key(struct db *db, int64_t crash, const struct digest *key, bool is_report_id)
{
	db_run(db, "INSERT INTO resend_keys VALUES ($1, $2, $3) ON CONFLICT DO NOTHING",
	       sql_bytes(digest_bytes(key)), sql_int(crash), sql_int(is_report_id));
}

// One that failed gets another try, since the cause may have been the server's.
static void count_resend(struct db *db, struct filing *filing)
{
	struct value crash = sql_int(filing->watch.crash);
	db_run(db,
	       "UPDATE crashes SET state = 'queued', error = NULL WHERE number = $1 AND state = "
	       "'failed'",
	       crash);
	struct rows row = db_query(
		db,
		"UPDATE crashes SET resends = resends + 1 WHERE number = $1 RETURNING id, state",
		crash);
	while (rows_next(&row)) {
		uuid_parse(column_bytes(&row, 0), &filing->id);
		filing->is_queued = bytes_equal(column_bytes(&row, 1), bytes_of_string("queued"));
	}
	if (filing->is_queued)
		queue_add(db, LANE_LIVE, JOB_PROCESS, filing->watch.crash);
}

static struct value sql_label(const char *text)
{
	struct value value = sql_text(text);
	value.bytes = utf8_prefix(value.bytes, MAX_LABEL_SIZE);
	return value;
}

static void queue_first_job(struct db *db, struct filing *filing)
{
	filing->job = (struct job){
		.lane = LANE_LIVE,
		.kind = JOB_PROCESS,
		.subject = filing->watch.crash,
		.lease_end = lane_lease_for_handover(filing->store),
	};
	if (filing->job.lease_end)
		queue_add_leased(db, &filing->job);
	else
		queue_add(db, LANE_LIVE, JOB_PROCESS, filing->watch.crash);
}

static void insert_crash(struct db *db, struct filing *filing)
{
	const struct submission *sent = &filing->submission;
	int64_t received = filing->received = filing->received ?: clock_now();
	filing->is_queued = true;
	filing->watch.crash = db_insert(
		db,
		"INSERT INTO crashes (id, received, crashed_at, state, product, version, "
		"install_id,"
		" report_id) VALUES ($1, $2, $2, 'queued', $3, $4, $5, $6)",
		sql_text(filing->id.text), sql_int(received), sql_label(product_of(filing)),
		sql_label(sent->version), sql_label(sent->install_id), sql_text(sent->report_id));
	int64_t crash = filing->watch.crash;
	entry_add_queued(db, crash, received);
	add_key(db, crash, &filing->content_key, false);
	add_key(db, crash, &filing->bare_key, false);
	if (sent->report_id)
		add_key(db, crash, sent->lacks_dump ? &filing->dumpless_key : &filing->id_key,
			true);
	db_run(db,
	       "INSERT INTO submissions (crash, annotations, warnings, sender, pinned_product,"
	       " is_imported) VALUES ($1, $2, $3, $4, $5, $6)",
	       sql_int(crash), sql_bytes(sent->annotations), sql_bytes(sent->warnings),
	       sql_text(filing->sender), sql_text(filing->pinned_product),
	       sql_int(filing->is_imported));
	for (size_t i = 0; i < sent->file_count; i++)
		insert_file(db, crash, i, &sent->files[i]);
	dump_total_add(db, crash);
	queue_first_job(db, filing);
}

// The keys of which it would be a resend, and then NULL. A dump is never that of a crash that has
// none.
static const struct digest *resend_key(const struct filing *filing, size_t position)
{
	const struct submission *sent = &filing->submission;
	const struct digest *keys[] = {
		&filing->content_key,
		sent->report_id ? &filing->id_key : NULL,
		sent->lacks_dump ? &filing->dumpless_key : NULL,
	};
	return position < COUNT_OF(keys) ? keys[position] : NULL;
}

// A copy that is still queued may yet prove to be cut short, so a longer one takes the id from it.
static bool displace_shorter_copy(struct db *db, const struct filing *filing)
{
	const struct submission *sent = &filing->submission;
	return sent->report_id && !sent->lacks_dump &&
	       db_change(db,
			 "DELETE FROM resend_keys WHERE resend_key = $1 AND EXISTS ("
			 " SELECT 1 FROM crashes JOIN crash_files f ON f.crash = number"
			 " WHERE number = resend_keys.crash AND state = 'queued'"
			 " AND ordinal = 0 AND f.size < $2)",
			 sql_bytes(digest_bytes(&filing->id_key)),
			 sql_int((int64_t)spool_size(&sent->files[0].spool))) > 0;
}

// An exported crash is named for its id, and may come back to the server that it left.
static int64_t find_exported(struct db *db, const struct filing *filing)
{
	if (!filing->is_imported || !filing->submission.report_id)
		return 0;
	return db_int(db, "SELECT number FROM crashes WHERE id = $1 AND coalesce(product, '') = $2",
		      sql_text(filing->submission.report_id), sql_label(product_of(filing) ?: ""));
}

static int64_t find_first_copy(struct db *db, const struct filing *filing)
{
	int64_t crash = find_exported(db, filing);
	for (size_t i = 0; !crash && resend_key(filing, i); i++)
		crash = crash_with_key(db, resend_key(filing, i));
	return crash;
}

static bool was_dropped(struct db *db, struct filing *filing)
{
	for (size_t i = 0; resend_key(filing, i); i++)
		if (dropped_find(db, resend_key(filing, i), &filing->id))
			return true;
	return false;
}

static void recognize_expired(struct db *db, const struct filing *filing)
{
	int64_t crash = filing->watch.crash;
	for (size_t i = 0; resend_key(filing, i); i++)
		if (expired_import_recognize(db, digest_bytes(resend_key(filing, i)), NULL, crash))
			return;
	struct uuid exported;
	if (uuid_parse(bytes_of_string(filing->submission.report_id ?: ""), &exported))
		expired_import_recognize(db, bytes_of_string(exported.text), filing->pinned_product,
					 crash);
}

// Nearly every crash is, and to find that out key by key would take a round trip for each.
static bool is_surely_new(struct db *db, const struct filing *filing)
{
	if (!db_is_shared(db) || filing->is_imported)
		return false;
	struct value keys[4];
	for (size_t i = 1; i < COUNT_OF(keys); i++)
		keys[i] =
			sql_bytes(digest_bytes(resend_key(filing, i - 1) ?: &filing->content_key));
	return !rows_first_int(
		db_start(db,
			 "SELECT 1 FROM resend_keys WHERE resend_key IN ($1, $2, $3) UNION ALL"
			 " SELECT 1 FROM dropped_keys WHERE resend_key IN ($1, $2, $3) LIMIT 1",
			 keys));
}

static void file_crash(struct db *db, void *context)
{
	struct filing *filing = context;
	bool is_new = is_surely_new(db, filing);
	filing->watch.crash = is_new ? 0 : find_first_copy(db, filing);
	if (filing->watch.crash && displace_shorter_copy(db, filing))
		filing->watch.crash = find_first_copy(db, filing);
	filing->is_resend = true;
	filing->is_queued = false;
	filing->job.number = 0;
	if (filing->watch.crash) {
		count_resend(db, filing);
		return;
	}
	if (is_new || !was_dropped(db, filing))
		filing->id = uuid_random();
	else if (filing->sender)
		return;
	else // no quota holds this sender back, so the crash is kept after all
		dropped_forget(db, filing->id.text);
	filing->is_resend = false;
	insert_crash(db, filing);
	if (filing->is_imported)
		recognize_expired(db, filing);
}

// Returns whether processing keeps up.
static bool pass_on(struct filing *filing)
{
	if (filing->job.number)
		return lane_hand_over(filing->store, filing);
	lane_expect_job(filing->store, LANE_LIVE, 0);
	return filing->is_resend;
}

// For the writer's thread.
static void note_lag(struct store *store)
{
	if (clock_steady() < store->next_lag_warning)
		return;
	store->next_lag_warning = clock_steady() + LAG_WARNING_INTERVAL;
	log_warning("crashes are arriving faster than they are processed, so they queue on disk; "
		    "see --workers");
}

// Reports settle on this same thread, and in order, so none can slip in before the watch.
static void settle(void *context, const struct error *err)
{
	struct filing *filing = context;
	struct watch *watch = &filing->watch;
	filing->is_committed = !err;
	if (err)
		watch->completion->err = *err;
	else
		meter_tick(&filing->store->meters,
			   filing->is_resend ? METER_CRASH_RESENT : METER_CRASH_NEW);
	bool is_queued = !err && filing->is_queued, lags = is_queued && !pass_on(filing);
	if (lags)
		note_lag(filing->store);
	// The report may be long in coming, and crashes that have yet to be stored need the memory.
	bool makes_way = filing->is_pressed && (lags || filing->is_resend);
	if (makes_way || !(lags || (is_queued && filing->patience > 0))) {
		complete(watch->completion);
		return;
	}
	if (lags)
		meter_tick(&filing->store->meters, METER_ANSWER_HELD);
	watch->is_for_any = filing->patience == 0;
	watch->deadline = clock_now() + (filing->patience ?: LAG_PATIENCE);
	watches_add(filing->store->watches, watch);
}

void filing_start(struct filing *filing, struct completion *completion)
{
	const struct submission *sent = &filing->submission;
	filing->watch.completion = completion;
	filing->change = (struct change){
		.apply = file_crash,
		.settled = settle,
		.context = filing,
		.durable = true,
	};
	bool ok = folder_check_room(&filing->store->folder, 0, &completion->err) &&
		  make_resend_keys(filing, &completion->err);
	for (size_t i = 0; ok && i < sent->file_count; i++)
		ok = put_file(filing, i, &completion->err);
	if (ok)
		catalog_submit(filing->store->catalog, &filing->change);
	else
		complete(completion);
}

void filing_deinit(struct filing *filing)
{
	bool adopted = filing->is_committed && !filing->is_resend;
	for (size_t i = 0; i < filing->submission.file_count; i++) {
		struct submitted_file *file = &filing->submission.files[i];
		// With no file on disk, this may be a thread that must not block.
		if (file->blob.text[0] && !adopted)
			(file->spool.content.in_file ? blob_discard : blob_discard_soon)(
				filing->store, file->blob.text);
		buffer_deinit(&file->packed);
	}
}
