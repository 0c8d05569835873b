#include "store/originals.h"

#include "store/blobs/blobs.h"
#include "store/crashes.h"

// Blobs are opened once the transaction has ended, as they may have to be downloaded.
struct opening {
	struct {
		struct blob_key key;
		struct content *content;
	} blobs[1 + MAX_ORIGINAL_ATTACHMENTS];
	size_t count;
};

// The row starts with blob_key and packed.
static void open_file(struct opening *opening, const struct rows *row, struct content *content)
{
	struct error err;
	const char *key = column_text(row, 0);
	if (key) {
		opening->blobs[opening->count].key = blob_key_from(key);
		opening->blobs[opening->count++].content = content;
	} else if (!content_unpack(column_bytes(row, 1), &content->memory, &err)) {
		if (err.code == ERR_IO) // it is damaged, and no retry will mend that
			err.code = ERR_NOT_FOUND;
		db_fail(row->db, &err);
	}
}

static bool open_blobs(struct store *store, const struct opening *opening, struct error *err)
{
	for (size_t i = 0; i < opening->count; i++)
		if (!blob_open(store, opening->blobs[i].key.text, opening->blobs[i].content, err))
			return false;
	return true;
}

static struct rows attachment_row(struct db *db, int64_t crash, const char *name)
{
	return db_query(db,
			"SELECT blob_key, packed FROM crash_files"
			" WHERE crash = $1 AND ordinal > 0 AND name = $2",
			sql_int(crash), sql_text(name));
}

struct file_query {
	struct opening *opening;
	const char *id, *name;
	struct content *content;
};

static void read_file(struct db *db, void *context)
{
	const struct file_query *query = context;
	int64_t crash = db_int(db, "SELECT number FROM crashes WHERE id = $1", sql_text(query->id));
	if (!crash)
		crash_fail_for_absence(db, query->id);
	struct rows row = query->name ? attachment_row(db, crash, query->name)
				      : db_query(db,
						 "SELECT blob_key, packed FROM crash_files"
						 " WHERE crash = $1 AND ordinal = 0",
						 sql_int(crash));
	if (rows_next(&row)) {
		open_file(query->opening, &row, query->content);
		return;
	}
	struct error err;
	if (db_int(db, "SELECT 1 FROM crash_files WHERE crash = $1", sql_int(crash)))
		error_set(&err, ERR_NOT_FOUND,
			  "crash %s has no file '%s'; its report lists those it has", query->id,
			  query->name ?: "raw");
	else
		error_set(&err, ERR_NOT_FOUND,
			  "the dump and attachments of crash %s have expired under --keep-dumps; "
			  "its report is all that is left",
			  query->id);
	db_fail(db, &err);
}

bool crash_open_file(struct store *store, const char *id, const char *name, struct content *content,
		     struct error *err)
{
	struct file_query query = { &(struct opening){ .count = 0 }, id, name, content };
	return catalog_read(store->catalog, read_file, &query, err) &&
	       open_blobs(store, query.opening, err);
}

struct original_query {
	struct opening *opening;
	int64_t number;
	bool (*is_read)(const char *attachment);
	struct arena *arena;
	struct original *original;
};

static void open_attachment(struct db *db, const struct original_query *query, const char *name)
{
	struct original *original = query->original;
	struct rows row = attachment_row(db, query->number, name);
	while (original->attachment_count < MAX_ORIGINAL_ATTACHMENTS && rows_next(&row)) {
		struct original_attachment *opened =
			&original->attachments[original->attachment_count++];
		*opened = (struct original_attachment){ .name = name };
		open_file(query->opening, &row, &opened->content);
	}
}

static void open_attachments(struct db *db, const struct original_query *query)
{
	struct rows rows = db_query(db,
				    "SELECT name FROM crash_files WHERE crash = $1 AND ordinal > 0"
				    " ORDER BY ordinal",
				    sql_int(query->number));
	while (rows_next(&rows))
		if (query->is_read(column_text(&rows, 0) ?: ""))
			open_attachment(db, query, column_copy_text(&rows, 0, query->arena));
}

static void read_original(struct db *db, void *context)
{
	const struct original_query *query = context;
	struct rows row =
		db_query(db,
			 "SELECT blob_key, packed, annotations, warnings, received, pinned_product"
			 " FROM crashes"
			 " JOIN submissions ON submissions.crash = number"
			 " JOIN crash_files ON crash_files.crash = number"
			 " WHERE number = $1 AND ordinal = 0",
			 sql_int(query->number));
	if (!rows_next(&row)) {
		struct error err;
		error_set(&err, ERR_NOT_FOUND, "the snapshot is no longer held");
		db_fail(db, &err);
		return;
	}
	open_file(query->opening, &row, &query->original->snapshot);
	query->original->annotations = column_copy_bytes(&row, 2, query->arena);
	query->original->warnings = column_copy_bytes(&row, 3, query->arena);
	query->original->received = column_int(&row, 4);
	query->original->pinned_product = column_copy_text(&row, 5, query->arena);
	open_attachments(db, query);
}

bool original_open(struct store *store, int64_t number, bool (*is_read)(const char *attachment),
		   struct arena *arena, struct original *original, struct error *err)
{
	struct original_query query = { &(struct opening){ .count = 0 }, number, is_read, arena,
					original };
	return catalog_read(store->catalog, read_original, &query, err) &&
	       open_blobs(store, query.opening, err);
}

void original_close(struct original *original)
{
	content_deinit(&original->snapshot);
	while (original->attachment_count > 0)
		content_deinit(&original->attachments[--original->attachment_count].content);
}
