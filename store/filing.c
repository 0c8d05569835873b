#include "store/filing.h"

#include "store/clock.h"
#include "store/jobs/lanes.h"

// Without the reporter's id, only what is the same in every part counts as a resend. The snapshot
// alone would not do: two devices can fail byte for byte alike, and differ in an annotation.
static bool make_resend_key(const struct submission *sent, struct digest *key, struct error *err)
{
	struct hasher hasher = { 0 };
	if (sent->report_id) {
		hasher_add_field(&hasher, bytes_of_string("report id"));
		hasher_add_field(&hasher, bytes_of_string(sent->product ?: ""));
		hasher_add_field(&hasher, bytes_of_string(sent->report_id));
		return hasher_finish(&hasher, key, err);
	}
	hasher_add_field(&hasher, bytes_of_string("content"));
	hasher_add_field(&hasher, sent->annotations);
	for (size_t i = 0; i < sent->file_count; i++) {
		hasher_add_field(&hasher, bytes_of_string(i > 0 ? sent->files[i].name : ""));
		hasher_add_field(&hasher, digest_bytes(&sent->files[i].spool.sha256));
	}
	return hasher_finish(&hasher, key, err);
}

// A small file rides in the catalog's own commit, and costs no sync of its own.
static bool put_file(struct store *store, struct submitted_file *file, struct error *err)
{
	const struct content *content = &file->spool.content;
	return content->in_file ? blob_put(store, "crashes", &file->spool, &file->blob, err)
				: content_pack(buffer_bytes(&content->memory), &file->packed, err);
}

static void insert_file(struct db *db, int64_t crash, size_t ordinal,
			const struct submitted_file *file)
{
	const char *key = file->blob.text[0] ? file->blob.text : NULL;
	db_run(db,
	       "INSERT INTO crash_files (crash, ordinal, name, size, blob_key, packed)"
	       " VALUES ($1, $2, $3, $4, $5, $6)",
	       sql_int(crash), sql_int((int64_t)ordinal), sql_text(file->name),
	       sql_int((int64_t)spool_size(&file->spool)), sql_text(key),
	       key ? sql_text(NULL) : sql_bytes(buffer_bytes(&file->packed)));
	if (key)
		blob_adopt(db, key);
}

// Returns whether the crash is new.
static bool insert_or_find(struct db *db, struct filing *filing)
{
	const struct submission *sent = &filing->submission;
	struct uuid id = uuid_random();
	struct rows row =
		db_query(db,
			 "INSERT INTO crashes (id, resend_key, received, crashed_at, state, "
			 "product, version,"
			 " install_id, report_id) VALUES ($1, $2, $3, $3, 'queued', $4, $5, $6, $7)"
			 " ON CONFLICT (resend_key) DO UPDATE SET resends = crashes.resends + 1"
			 " RETURNING number, id, resends, state",
			 sql_text(id.text), sql_bytes(digest_bytes(&filing->resend_key)),
			 sql_int(clock_now()), sql_text(sent->product), sql_text(sent->version),
			 sql_text(sent->install_id), sql_text(sent->report_id));
	if (!rows_next(&row))
		return false;
	filing->watch.crash = column_int(&row, 0);
	uuid_parse(column_bytes(&row, 1), &filing->id);
	filing->is_resend = column_int(&row, 2) > 0;
	filing->is_queued = bytes_equal(column_bytes(&row, 3), bytes_of_string("queued"));
	return !rows_next(&row) && !filing->is_resend;
}

static void insert_crash(struct db *db, void *context)
{
	struct filing *filing = context;
	const struct submission *sent = &filing->submission;
	if (!insert_or_find(db, filing))
		return;
	int64_t crash = filing->watch.crash;
	db_run(db, "INSERT INTO submissions (crash, annotations, warnings) VALUES ($1, $2, $3)",
	       sql_int(crash), sql_bytes(sent->annotations), sql_bytes(sent->warnings));
	for (size_t i = 0; i < sent->file_count; i++)
		insert_file(db, crash, i, &sent->files[i]);
	queue_add(db, LANE_LIVE, JOB_PROCESS, crash);
}

// Reports settle on this same thread, and in order, so none can slip in before the watch.
static void settle(void *context, const struct error *err)
{
	struct filing *filing = context;
	filing->is_committed = !err;
	if (err)
		filing->watch.completion->err = *err;
	else if (!filing->is_resend)
		lane_expect_job(filing->store, LANE_LIVE, 0);

	if (!err && filing->is_queued && filing->patience > 0) {
		filing->watch.deadline = clock_now() + filing->patience;
		watches_add(filing->store->watches, &filing->watch);
	} else {
		complete(filing->watch.completion);
	}
}

void filing_start(struct filing *filing, struct completion *completion)
{
	const struct submission *sent = &filing->submission;
	filing->watch.completion = completion;
	filing->change = (struct change){
		.apply = insert_crash,
		.settled = settle,
		.context = filing,
		.durable = true,
	};
	bool ok = make_resend_key(sent, &filing->resend_key, &completion->err);
	for (size_t i = 0; ok && i < sent->file_count; i++)
		ok = put_file(filing->store, &sent->files[i], &completion->err);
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
		buffer_deinit(&file->packed);
		if (file->blob.text[0] && !adopted)
			blob_discard(filing->store, file->blob.text);
	}
}
