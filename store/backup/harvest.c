#include "store/backup/harvest.h"

#include "store/backup/destination.h"
#include "store/blobs/inventory.h"

#include <stdio.h>
#include <unistd.h>

#define PAGE_OWNERS 1024
#define OPEN_AT_ONCE 128

struct item {
	struct blob_key key;
	uint64_t size;
	char sha256[2 * DIGEST_SIZE + 1]; // empty for a crash's file
	int fd;
};

typedef VECTOR(struct item) item_list;

static const struct {
	const char *next, *last, *page;
} queries[CROP_COUNT] = {
	[CROP_CRASHES] = {
		"SELECT min(number) FROM crashes WHERE number > $1",
		"SELECT max(number) FROM crashes",
		"SELECT blob_key, size, '' FROM crash_files"
		" WHERE crash > $1 AND crash <= $2 AND blob_key IS NOT NULL ORDER BY crash",
	},
	[CROP_SYMBOLS] = {
		"SELECT min(number) FROM symbol_files WHERE number > $1",
		"SELECT max(number) FROM symbol_files",
		"SELECT blob_key, size, sha256 FROM symbol_files WHERE number > $1 AND number <= $2",
	},
};

// Returns false if there is no owner left.
static bool list_page(struct harvest *harvest, enum crop crop, item_list *items)
{
	struct db *db = harvest->source->db;
	int64_t passed = harvest->passed[crop];
	int64_t next = db_int(db, queries[crop].next, sql_int(passed));
	items->count = 0;
	if (next <= passed)
		return false;
	int64_t end =
		next + earliest(latest(db_int(db, queries[crop].last) - next, 0), PAGE_OWNERS);
	harvest->passed[crop] = end;
	struct rows rows = db_query(db, queries[crop].page, sql_int(passed), sql_int(end));
	while (rows_next(&rows)) {
		struct item item = { .size = (uint64_t)column_int(&rows, 1), .fd = -1 };
		item.key = blob_key_from(column_text(&rows, 0));
		snprintf(item.sha256, sizeof item.sha256, "%s", column_text(&rows, 2) ?: "");
		vector_push(items, item);
	}
	if (items->failed)
		db_fail_for_memory(db);
	return true;
}

// One that is not to be copied is left closed. What is damaged is not copied either, so that it can
// be put right in the source and then be taken.
static bool open_item(struct harvest *harvest, struct item *item, struct error *err)
{
	if (blob_lies_in(harvest->destination, item->key.text, item->size) ||
	    blob_open_in(&harvest->source->folder, item->key.text, item->size, &item->fd, err))
		return true;
	harvest->has_missed |= err->code == ERR_NOT_FOUND;
	return err->code == ERR_NOT_FOUND || err->code == ERR_MALFORMED;
}

static bool fill_draft(struct harvest *harvest, const struct item *item, int draft,
		       struct error *err)
{
	struct digest digest;
	if (!blob_read_through(item->fd, draft, &digest, err))
		return err->code == ERR_MALFORMED ||
		       error_set(err, err->code, "cannot copy %s to %s: %s", item->key.text,
				 harvest->destination->path, err->message);
	if (*item->sha256 && strcmp(item->sha256, digest.hex) != 0)
		return true;
	harvest->summary->copied_files++;
	harvest->summary->copied_size += item->size;
	return draft_keep(harvest->destination, draft, item->key.text, err);
}

static bool copy_item(struct harvest *harvest, const struct item *item, struct error *err)
{
	int draft = draft_begin(harvest->destination, item->size, err);
	if (draft < 0)
		return false;
	bool ok = fill_draft(harvest, item, draft, err);
	close(draft);
	return ok;
}

// A crash is likeliest to go just after it came, when a quota judges it. So the newest are opened
// first, and many before any is copied: an open file outlasts its name.
static bool copy_page(struct harvest *harvest, const item_list *items, struct error *err)
{
	bool ok = true;
	for (size_t end = items->count, start; ok && end > 0; end = start) {
		start = end - min_u64(end, OPEN_AT_ONCE);
		for (size_t i = end; ok && i-- > start;)
			ok = open_item(harvest, &items->items[i], err);
		for (const struct item *item = items->items + start; item < items->items + end;
		     item++) {
			if (item->fd < 0)
				continue;
			ok = ok && copy_item(harvest, item, err);
			close(item->fd);
		}
	}
	return ok;
}

bool harvest_ahead(struct harvest *harvest, struct error *err)
{
	struct db *db = harvest->source->db;
	item_list items = { 0 };
	bool ok = true;
	for (enum crop crop = 0; ok && crop < CROP_COUNT; crop++) {
		int64_t goal = db_int(db, queries[crop].last);
		for (bool has_more = true; ok && has_more;) {
			db_begin_read(db);
			has_more = list_page(harvest, crop, &items) && harvest->passed[crop] < goal;
			ok = db_end(db, err) && copy_page(harvest, &items, err);
		}
	}
	vector_deinit(&items);
	return ok;
}

bool harvest_rest(struct harvest *harvest, struct error *err)
{
	item_list items = { 0 };
	bool ok = true;
	for (enum crop crop = 0; crop < CROP_COUNT; crop++)
		while (ok && list_page(harvest, crop, &items))
			ok = copy_page(harvest, &items, err);
	vector_deinit(&items);
	return ok;
}
