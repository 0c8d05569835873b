#include "store/symbols.h"

#include "store/catalog/queue.h"
#include "store/clock.h"
#include "store/string_pack.h"
#include "store/symbol_links.h"

#include <stdio.h>

#define FNV_PRIME UINT64_C(0x100000001b3)

struct symbol_file symbol_file_from(const struct rows *row, struct arena *arena)
{
	return (struct symbol_file){
		.number = column_int(row, 0),
		.name = column_copy_text(row, 1, arena),
		.sha256 = column_copy_text(row, 2, arena),
		.blob_key = column_copy_text(row, 3, arena),
		.size = (uint64_t)column_int(row, 4),
		.form = column_copy_text(row, 5, arena),
		.code_id = column_copy_text(row, 6, arena),
		.debug_id = column_copy_text(row, 7, arena),
		.arch = column_copy_text(row, 8, arena),
		.upstream = column_copy_text(row, 9, arena),
		.converted_from = column_copy_text(row, 10, arena),
		.contents = (unsigned)column_int(row, 11),
	};
}

int64_t symbol_file_add(struct db *db, int64_t module, const struct symbol_file *file,
			const char *blob_key)
{
	db_end_edition(db);
	return db_int(db,
		      "INSERT INTO symbol_files (module, sha256, blob_key, name, size, uploaded,"
		      " upstream, has_unwind_tables, has_names, has_lines)"
		      " VALUES ($1, $2, $3, $4, $5, $6, $7, 0, 0, 0) RETURNING number",
		      sql_int(module), sql_text(file->sha256), sql_text(blob_key),
		      sql_text(file->name), sql_int((int64_t)file->size), sql_int(clock_now()),
		      sql_text(file->upstream));
}

bool symbol_file_exists(struct db *db, int64_t number)
{
	return db_int(db, "SELECT 1 FROM symbol_files WHERE number = $1", sql_int(number));
}

const char *symbol_file_delete(struct db *db, const struct symbol_file *file, struct arena *arena)
{
	db_end_edition(db);
	// The rest of a universal file no longer stands for all of it.
	db_run(db, "UPDATE symbol_files SET converted_from = NULL WHERE converted_from = $1",
	       sql_text(file->converted_from));
	int64_t module = db_int(db, "DELETE FROM symbol_files WHERE number = $1 RETURNING module",
				sql_int(file->number));
	struct rows gone =
		db_query(db,
			 "DELETE FROM modules WHERE number = $1 AND NOT EXISTS"
			 " (SELECT 1 FROM symbol_files WHERE module = $1) RETURNING files_hash",
			 sql_int(module));
	if (rows_next(&gone))
		return column_copy_text(&gone, 0, arena);
	module_outdate(db, module);
	return NULL;
}

void symbol_file_set_source(struct db *db, int64_t number, const char *sha256)
{
	db_run(db, "UPDATE symbol_files SET converted_from = $2 WHERE number = $1", sql_int(number),
	       sql_text(sha256));
}

struct bytes symbol_files_from(struct db *db, const char *sha256, struct arena *arena)
{
	struct buffer pack = { 0 };
	struct rows rows =
		db_query(db,
			 "SELECT sha256 FROM symbol_files WHERE sha256 = $1 OR converted_from = $1"
			 " ORDER BY number",
			 sql_text(sha256));
	while (rows_next(&rows))
		pack_string(&pack, column_text(&rows, 0) ?: "");
	return pack_keep(&pack, arena);
}

static struct value sql_has(const struct symbol_file *file, enum content_bit bit)
{
	return sql_int((file->contents & bit) != 0);
}

void symbol_file_describe(struct db *db, const struct symbol_file *file,
			  const struct description *description)
{
	db_end_edition(db);
	int64_t module = db_int(
		db,
		"UPDATE symbol_files SET form = $2, code_id = $3, debug_id = $4, arch = $5,"
		" has_unwind_tables = $6, has_names = $7, has_lines = $8, has_inlines = $9"
		" WHERE number = $1 RETURNING module",
		sql_int(file->number), sql_text(file->form), sql_text(file->code_id),
		sql_text(file->debug_id), sql_text(file->arch), sql_has(file, HAS_UNWIND_TABLES),
		sql_has(file, HAS_NAMES), sql_has(file, HAS_LINES), sql_has(file, HAS_INLINES));
	if (!module)
		return;
	pack_each(key, description->keys)
		module_add_key(db, module, key);
	links_save(db, file->number, description);
}

int64_t module_of_file(struct db *db, const char *sha256)
{
	return db_int(db, "SELECT module FROM symbol_files WHERE sha256 = $1", sql_text(sha256));
}

int64_t module_number(struct db *db, const char *id)
{
	return db_int(db, "SELECT number FROM modules WHERE module_id = $1", sql_text(id));
}

void module_read(struct db *db, int64_t number, struct arena *arena, struct module *module)
{
	*module = (struct module){ 0 };
	struct rows rows = db_query(db,
				    "SELECT module_id, is_companion, files_hash, index_version,"
				    " changes, contents, warnings, error"
				    " FROM modules WHERE number = $1",
				    sql_int(number));
	if (!rows_next(&rows))
		return;
	module->number = number;
	module->id = column_copy_text(&rows, 0, arena);
	module->is_companion = column_int(&rows, 1);
	module->files_hash = column_copy_text(&rows, 2, arena);
	module->index_version = column_int(&rows, 3);
	module->changes = column_int(&rows, 4);
	module->contents = (unsigned)column_int(&rows, 5);
	module->warnings = column_copy_bytes(&rows, 6, arena);
	module->error = column_copy_text(&rows, 7, arena);
	rows = db_query(db,
			"SELECT " SYMBOL_FILE_COLUMNS
			" FROM symbol_files f WHERE module = $1 ORDER BY sha256",
			sql_int(number));
	while (module->file_count < MAX_MODULE_FILES && rows_next(&rows))
		module->files[module->file_count++] = symbol_file_from(&rows, arena);
}

static bool are_same_files(const struct symbol_file *a, const struct symbol_file *b, size_t count)
{
	for (size_t i = 0; i < count; i++)
		if (a[i].number != b[i].number)
			return false;
	return true;
}

bool module_is_unchanged(const struct module *before, const struct module *after)
{
	return before->number == after->number && before->changes == after->changes &&
	       strcmp(before->files_hash ?: "", after->files_hash ?: "") == 0 &&
	       before->file_count == after->file_count &&
	       before->linked_count == after->linked_count &&
	       are_same_files(before->files, after->files, before->file_count) &&
	       are_same_files(before->linked, after->linked, before->linked_count);
}

int64_t module_save(struct db *db, const struct module *module)
{
	db_end_edition(db);
	return db_int(db,
		      "INSERT INTO modules (module_id, is_companion, files_hash, index_version,"
		      " contents, warnings, dwp_share) VALUES ($1, $2, $3, $4, $5, $6, $7)"
		      " ON CONFLICT (module_id) DO UPDATE SET files_hash = $3, index_version = $4,"
		      " contents = $5, warnings = $6, dwp_share = $7, changes = 0, error = NULL"
		      " RETURNING number",
		      sql_text(module->id), sql_int(module->is_companion),
		      sql_text(module->files_hash), sql_int(module->index_version),
		      sql_int(module->contents), sql_bytes(module->warnings),
		      sql_int(module->dwp_share));
}

bool module_add_key(struct db *db, int64_t module, const char *key)
{
	db_end_edition(db);
	return db_change(db,
			 "INSERT INTO symbol_keys (symbol_key, module) VALUES ($1, $2)"
			 " ON CONFLICT DO NOTHING",
			 sql_bytes(bytes_of_string(key)), sql_int(module));
}

void module_outdate(struct db *db, int64_t module)
{
	db_end_edition(db);
	if (db_change(db,
		      "UPDATE modules SET changes = changes + 1"
		      " WHERE number = $1 AND is_companion = 0",
		      sql_int(module)))
		queue_add(db, LANE_INDEX, JOB_INDEX, module);
}

void module_set_aside(struct db *db, int64_t module, const char *reason)
{
	db_end_edition(db);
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
	bool any_will_do = bytes_start_with(key, ANY_PREFIX),
	     with_lines = bytes_start_with(key, ANY_WITH_LINES_PREFIX);
	const char *prefix = with_lines ? ANY_WITH_LINES_PREFIX : any_will_do ? ANY_PREFIX : "";
	struct rows rows = db_query(
		db,
		"SELECT module, files_hash, index_version, changes"
		" FROM symbol_keys JOIN modules ON number = module"
		" WHERE symbol_key = $1 AND error IS NULL AND contents & $3 = $3"
		" ORDER BY module DESC LIMIT $2",
		sql_bytes(bytes_from(key, strlen(prefix))),
		sql_int(any_will_do ? 1 : MAX_CANDIDATES), sql_int(with_lines ? HAS_LINES : 0));
	while (rows_next(&rows)) {
		struct candidate *candidate = &answer->candidates[answer->count++];
		candidate->module = column_int(&rows, 0);
		candidate->is_outdated = column_int(&rows, 3) > 0;
		snprintf(candidate->files_hash, sizeof candidate->files_hash, "%s",
			 column_text(&rows, 1) ?: "");
		// FNV's step is enough: what it mixes is SHA-256 already. Answers are stored.
		hash = (hash ^ (uint64_t)column_int(&rows, 2)) * FNV_PRIME;
		for (const char *digit = candidate->files_hash; *digit; digit++)
			hash = (hash ^ (uint8_t)*digit) * FNV_PRIME;
	}
	answer->hash = (int64_t)(any_will_do ? answer->count : hash);
}

struct symbol_file module_sample(struct db *db, int64_t module, struct arena *arena)
{
	struct rows rows =
		db_query(db,
			 "SELECT " SYMBOL_FILE_COLUMNS " FROM symbol_files f WHERE module = $1"
			 " ORDER BY sha256 LIMIT 1",
			 sql_int(module));
	return rows_next(&rows) ? symbol_file_from(&rows, arena) : (struct symbol_file){ 0 };
}
