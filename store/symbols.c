#include "store/symbols.h"

#include "store/catalog/queue.h"
#include "store/clock.h"

#include <stdio.h>

#define FNV_PRIME UINT64_C(0x100000001b3)

#define SELECT_FILES                                                                           \
	"SELECT name, sha256, blob_key, code_id, debug_id, arch, size, has_unwind_tables,"     \
	" has_names, has_lines, warnings, symbol_files.number FROM symbol_files JOIN modules " \
	"ON modules.number = module"

static struct symbol_file read_symbol_file(const struct rows *row, struct arena *arena)
{
	return (struct symbol_file){
		.name = column_copy_text(row, 0, arena),
		.sha256 = column_copy_text(row, 1, arena),
		.blob_key = column_copy_text(row, 2, arena),
		.code_id = column_copy_text(row, 3, arena),
		.debug_id = column_copy_text(row, 4, arena),
		.arch = column_copy_text(row, 5, arena),
		.size = (uint64_t)column_int(row, 6),
		.has_unwind_tables = column_int(row, 7),
		.has_names = column_int(row, 8),
		.has_lines = column_int(row, 9),
		.warnings = column_copy_bytes(row, 10, arena),
	};
}

int64_t module_number(struct db *db, const char *id)
{
	return db_int(db, "SELECT number FROM modules WHERE module_id = $1", sql_text(id));
}

void module_read(struct db *db, int64_t number, struct arena *arena, struct module *module)
{
	*module = (struct module){ 0 };
	struct rows rows = db_query(
		db,
		"SELECT module_id, files_hash, error, index_version FROM modules WHERE number = $1",
		sql_int(number));
	if (!rows_next(&rows))
		return;
	module->number = number;
	module->id = column_copy_text(&rows, 0, arena);
	module->files_hash = column_copy_text(&rows, 1, arena);
	module->error = column_copy_text(&rows, 2, arena);
	module->index_version = column_int(&rows, 3);
	rows = db_query(db, SELECT_FILES " WHERE module = $1", sql_int(number));
	while (module->file_count < MAX_MODULE_FILES && rows_next(&rows))
		module->files[module->file_count++] = read_symbol_file(&rows, arena);
}

bool module_is_unchanged(const struct module *before, const struct module *after)
{
	return strcmp(before->files_hash ?: "", after->files_hash ?: "") == 0;
}

int64_t module_save(struct db *db, const char *id, const char *files_hash, int64_t index_version,
		    struct bytes warnings)
{
	return db_int(
		db,
		"INSERT INTO modules (module_id, files_hash, index_version, warnings)"
		" VALUES ($1, $2, $3, $4) ON CONFLICT (module_id) DO UPDATE SET files_hash = $2,"
		" index_version = $3, warnings = $4, error = NULL RETURNING number",
		sql_text(id), sql_text(files_hash), sql_int(index_version), sql_bytes(warnings));
}

void module_save_file(struct db *db, int64_t module, const struct symbol_file *file,
		      const char *blob_key)
{
	db_run(db,
	       "INSERT INTO symbol_files (module, sha256, blob_key, name, size, uploaded, code_id,"
	       " debug_id, arch, has_unwind_tables, has_names, has_lines)"
	       " VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12)"
	       " ON CONFLICT (sha256) DO UPDATE SET code_id = $7, debug_id = $8, arch = $9,"
	       " has_unwind_tables = $10, has_names = $11, has_lines = $12",
	       sql_int(module), sql_text(file->sha256), sql_text(blob_key), sql_text(file->name),
	       sql_int((int64_t)file->size), sql_int(clock_now()), sql_text(file->code_id),
	       sql_text(file->debug_id), sql_text(file->arch), sql_int(file->has_unwind_tables),
	       sql_int(file->has_names), sql_int(file->has_lines));
	for (size_t i = 0; i < file->key_count; i++)
		module_add_key(db, module, file->keys[i]);
}

void module_add_key(struct db *db, int64_t module, const char *key)
{
	db_run(db,
	       "INSERT INTO symbol_keys (symbol_key, module) VALUES ($1, $2) ON CONFLICT DO "
	       "NOTHING",
	       sql_bytes(bytes_of_string(key)), sql_int(module));
}

void module_set_aside(struct db *db, int64_t module, const char *reason)
{
	db_run(db, "UPDATE modules SET error = $2 WHERE number = $1", sql_int(module),
	       sql_text(reason));
}

void modules_retry(struct db *db)
{
	struct rows rows = db_query(db, "SELECT number FROM modules WHERE error IS NOT NULL");
	while (rows_next(&rows))
		queue_add(db, LANE_INDEX, JOB_INDEX, column_int(&rows, 0));
}

void symbols_answer(struct db *db, struct bytes key, struct answer *answer)
{
	answer->count = 0;
	uint64_t hash = 0;
	struct rows rows =
		db_query(db,
			 "SELECT module, files_hash, index_version"
			 " FROM symbol_keys JOIN modules ON number = module"
			 " WHERE symbol_key = $1 AND error IS NULL ORDER BY module DESC LIMIT $2",
			 sql_bytes(key), sql_int(MAX_CANDIDATES));
	while (rows_next(&rows)) {
		struct candidate *candidate = &answer->candidates[answer->count++];
		candidate->module = column_int(&rows, 0);
		snprintf(candidate->files_hash, sizeof candidate->files_hash, "%s",
			 column_text(&rows, 1) ?: "");
		// FNV's step is enough: what it mixes is SHA-256 already. Answers are stored.
		hash = (hash ^ (uint64_t)column_int(&rows, 2)) * FNV_PRIME;
		for (const char *digit = candidate->files_hash; *digit; digit++)
			hash = (hash ^ (uint8_t)*digit) * FNV_PRIME;
	}
	answer->hash = (int64_t)hash;
}

struct symbols_query {
	struct page *page;
	struct arena *arena;
	struct symbol_file *files;
};

static void read_files(struct db *db, void *context)
{
	struct symbols_query *query = context;
	struct page *page = query->page;
	page->total = db_int(db, "SELECT count(*) FROM symbol_files");
	query->files = db_array(db, query->arena, page->limit, sizeof *query->files);
	struct rows rows =
		db_query(db,
			 SELECT_FILES " WHERE symbol_files.number < $1"
				      " ORDER BY symbol_files.number DESC LIMIT $2",
			 sql_int(page->cursor ?: INT64_MAX), sql_int((int64_t)page->limit + 1));
	int64_t last = 0;
	while (page->count < page->limit && rows_next(&rows)) {
		query->files[page->count++] = read_symbol_file(&rows, query->arena);
		last = column_int(&rows, 11);
	}
	page->next = rows_next(&rows) ? last : 0;
}

bool symbols_list(struct store *store, struct page *page, struct arena *arena,
		  struct symbol_file **files, struct error *err)
{
	struct symbols_query query = { .page = page, .arena = arena };
	bool ok = catalog_read(store->catalog, read_files, &query, err);
	*files = query.files;
	return ok;
}
