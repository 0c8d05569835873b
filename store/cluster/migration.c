#include "store/cluster/migration.h"

#include "base/log.h"
#include "store/backup/marks.h"
#include "store/blobs/s3/bucket.h"
#include "store/catalog/postgres/shared.h"
#include "store/catalog/schema.h"
#include "store/cluster/pairing.h"
#include "store/cluster/shipping.h"
#include "store/view.h"

#include <inttypes.h>

#define PAGE_ROWS 2048
#define PAGE_SIZE (16 * MIB)
#define PROGRESS_INTERVAL (5 * SECOND)

struct migration {
	struct store store;
	struct view view;
	struct migration_summary *summary;
	struct arena arena;
	table_list tables;
	const char *state; // of the catalog's file: any write changes it
	int64_t identity;

	// How far it has come: the tables that are done, and the rows of the next.
	size_t table;
	int64_t row;
	bool has_started_over;
	int64_t next_progress;
};

// The source

static bool is_settled(const struct view *view)
{
	return view->is_unguarded && view->schema_version == schema_latest();
}

static bool open_locked(struct view *view, const char *path, struct error *err)
{
	if (!view_open(view, path, err))
		return false;
	if (folder_lock(&view->folder, err))
		return true;
	return err->code == ERR_CONFLICT &&
	       error_set(err, ERR_CONFLICT, "another unspoold is using %s; stop it first", path);
}

// One that is older, or whose server was killed, is first opened as a server would open it. After
// that nothing writes to it, so the next run can tell that it is the same.
static bool open_source(struct migration *m, struct error *err)
{
	struct view *view = &m->view;
	const char *path = m->store.settings.folder;
	if (!open_locked(view, path, err))
		return false;
	if (!is_settled(view)) {
		if (!marks_refuse_all(&view->folder, err))
			return false;
		db_close(view->db);
		view->db = NULL;
		struct catalog *catalog =
			catalog_open(folder_path(&view->folder, CATALOG_FILE).text, err);
		catalog_close(catalog);
		view_close(view);
		if (!catalog || !open_locked(view, path, err))
			return false;
	}
	m->store.folder = view->folder;
	const struct stat *file = &view->catalog;
	m->state = arena_printf(&m->arena, "%jd bytes at %jd.%09ld", (intmax_t)file->st_size,
				(intmax_t)file->st_mtim.tv_sec, file->st_mtim.tv_nsec);
	db_begin_read(view->db);
	m->identity = db_identity(view->db);
	m->summary->crashes = db_int(view->db, "SELECT count(*) FROM crashes");
	m->summary->symbol_files = db_int(view->db, "SELECT count(*) FROM symbol_files");
	tables_describe(view->db, &m->arena, &m->tables);
	return db_end(view->db, err);
}

// Beginning

static void refuse(struct db *db, const char *reason)
{
	struct error err;
	error_set(&err, ERR_CONFLICT, "%s", reason);
	db_fail(db, &err);
}

static bool is_in_use(struct db *db)
{
	return db_int(db,
		      "SELECT EXISTS (SELECT 1 FROM crash_groups) OR EXISTS (SELECT 1 FROM crashes)"
		      " OR EXISTS (SELECT 1 FROM symbol_files) OR EXISTS (SELECT 1 FROM webhooks)"
		      " OR (SELECT count(*) FROM tokens) > 1");
}

static void begin(struct db *db, void *context)
{
	struct migration *m = context;
	struct rows row = db_query(db,
				   "SELECT source = $1, source_state = $2, is_moving, moved_tables,"
				   " moved_rows FROM shared_store",
				   sql_int(m->identity), sql_text(m->state));
	if (!rows_next(&row))
		return;
	bool is_ours = column_int(&row, 0), is_same = is_ours && column_int(&row, 1);
	bool is_moving = column_int(&row, 2);
	m->summary->was_done = is_same && !is_moving;
	m->summary->was_resumed = is_same && is_moving;
	m->has_started_over = is_moving && !is_same;
	m->table = is_same ? (size_t)column_int(&row, 3) : 0;
	m->row = is_same ? column_int(&row, 4) : 0;
	if (m->summary->was_done)
		return;
	if (is_moving && !is_ours)
		refuse(db, "another data folder is being moved into that database; finish that, or "
			   "name a new database");
	else if (is_ours && !is_moving)
		refuse(db,
		       "this folder was moved into that database, and has changed since; to move "
		       "it again, name a new database");
	else if (!is_moving && is_in_use(db))
		refuse(db,
		       "that database is in use, and two stores cannot be merged; name a new one");
	else if (db_call_roll(db).nodes > 1)
		refuse(db, "another unspoold is using that database; stop it first");
	if (is_same)
		return;
	tables_empty(db, &m->tables);
	db_run(db,
	       "UPDATE shared_store SET source = $1, source_state = $2, is_moving = 1,"
	       " moved_tables = 0, moved_rows = 0",
	       sql_int(m->identity), sql_text(m->state));
}

// Copying

struct page_of_rows {
	const struct migration *migration;
	struct shipment shipment;
	bool is_last;
};

static void save_page(struct db *db, void *context)
{
	const struct page_of_rows *page = context;
	const struct shipment *shipment = &page->shipment;
	const struct migration *m = page->migration;
	for (size_t i = 0; i < shipment->count; i++)
		rows_finish(db_start(db, shipment->table->insert, shipment->rows[i].values));
	db_run(db, "UPDATE shared_store SET moved_tables = $1, moved_rows = $2",
	       sql_int((int64_t)m->table + page->is_last),
	       sql_int(page->is_last ? 0 : m->row + (int64_t)shipment->count));
}

static void read_page(struct rows *rows, struct page_of_rows *page)
{
	struct shipment *shipment = &page->shipment;
	shipment->rows = db_array(rows->db, shipment->arena, PAGE_ROWS, sizeof *shipment->rows);
	for (size_t size = 0; shipment->count < PAGE_ROWS && size < PAGE_SIZE;) {
		if ((page->is_last = !rows_next(rows)))
			return;
		size += row_read(rows, shipment->table, shipment->arena,
				 &shipment->rows[shipment->count++]);
	}
}

static void tell_progress(struct migration *m, const struct table *table, int64_t total)
{
	if (clock_steady() < m->next_progress)
		return;
	m->next_progress = clock_steady() + PROGRESS_INTERVAL;
	log_info("table %zu of %zu, %s: %" PRId64 " of %" PRId64 " rows", m->table + 1,
		 m->tables.count, table->name, m->row, total);
}

static bool copy_table(struct migration *m, const struct table *table, struct error *err)
{
	struct db *source = m->view.db;
	db_begin_read(source);
	int64_t total = db_int(source, table->count);
	struct rows rows = table_rows_from(source, table, m->row);
	bool ok = true;
	for (bool is_last = false; ok && !is_last;) {
		struct arena arena = { 0 };
		struct page_of_rows page = { m, .shipment = { &m->store, table, .arena = &arena,
							      .summary = m->summary } };
		read_page(&rows, &page);
		ok = !db_has_failed(source) && shipment_send(&page.shipment, err) &&
		     catalog_write(m->store.catalog, save_page, &page, err);
		is_last = page.is_last;
		m->row += (int64_t)page.shipment.count;
		arena_deinit(&arena);
		if (ok)
			tell_progress(m, table, total);
	}
	return db_end(source, err) && ok;
}

// Ending

static void finish_table(struct db *db, struct db *source, const struct table *table)
{
	int64_t count = db_int(source, table->count);
	if (db_int(db, table->count) != count && !db_has_failed(source)) {
		struct error err;
		error_set(&err, ERR_IO, "the table %s has not arrived whole; name a new database",
			  table->name);
		db_fail(db, &err);
	}
	// Statistics that say a table is tiny lead to worse plans than none.
	if (count > PAGE_ROWS)
		db_script(db, table->analyze);
}

static void finish(struct db *db, void *context)
{
	const struct migration *m = context;
	struct db *source = m->view.db;
	struct error err;
	// Counting the source may take long.
	db_script(db, "SET LOCAL idle_in_transaction_session_timeout = 0");
	db_begin_read(source);
	vector_each(table, &m->tables)
		finish_table(db, source, table);
	tables_continue_numbering(db, source);
	if (!db_end(source, &err))
		db_fail(db, &err);
	db_run(db, "UPDATE shared_store SET is_moving = 0");
}

static bool move(struct migration *m, struct error *err)
{
	if (m->has_started_over)
		log_info("the folder has changed since the last run, so its rows are copied again");
	m->next_progress = clock_steady() + PROGRESS_INTERVAL;
	for (; m->table < m->tables.count; m->table++, m->row = 0)
		if (!copy_table(m, &m->tables.items[m->table], err))
			return false;
	return shipments_drop_strays(&m->store, err) &&
	       catalog_write(m->store.catalog, finish, m, err);
}

bool migration_run(const struct store_settings *settings, struct migration_summary *summary,
		   struct error *err)
{
	*summary = (struct migration_summary){ 0 };
	struct migration m = { .store = store_unopened(settings), .summary = summary };
	bool ok = open_source(&m, err) && pairing_open(&m.store, JOIN_TO_WRITE, err) &&
		  catalog_write(m.store.catalog, begin, &m, err);
	if (ok && !summary->was_done && !move(&m, err))
		ok = error_set(err, err->code, "%s; run this again to go on from there",
			       err->message);
	catalog_close(m.store.catalog);
	bucket_close(m.store.bucket);
	view_close(&m.view);
	vector_deinit(&m.tables);
	arena_deinit(&m.arena);
	return ok;
}
