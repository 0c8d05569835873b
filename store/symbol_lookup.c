#include "store/symbol_lookup.h"

#include "store/symbol_use.h"

#include <ctype.h>
#include <stdio.h>
#include <strings.h>

#define GUID_DIGITS 32
#define MAX_LINK_SIZE 256
#define NAME_KEY "name:"

static int64_t module_of_dwz(struct db *db, const char *build_id)
{
	char link[MAX_LINK_SIZE];
	if (snprintf(link, sizeof link, "dwz:%s", build_id) >= (int)sizeof link)
		return 0;
	for (char *c = link; *c; c++)
		*c = (char)tolower((uint8_t)*c);
	// Of two copies, one may have been cut short.
	return db_int(db,
		      "SELECT module FROM symbol_offers JOIN symbol_files ON number = file"
		      " WHERE link = $1 ORDER BY size DESC, number DESC LIMIT 1",
		      sql_bytes(bytes_of_string(link)));
}

int64_t module_by_build_id(struct db *db, const char *build_id)
{
	int64_t module =
		db_int(db, "SELECT number FROM modules WHERE module_id = 'code:' || lower($1)",
		       sql_text(build_id));
	return module_note_use(db, module ?: module_of_dwz(db, build_id));
}

// A module with the whole build id comes first, as its index includes any Breakpad file that has
// only the start.
int64_t module_by_debug_id(struct db *db, const char *debug_id, const char *code_id)
{
	// One the size of a GUID may be a longer or shorter id that a reporter made to fit.
	bool tells = code_id && *code_id && strlen(code_id) != GUID_DIGITS;
	int64_t module =
		db_int(db,
		       "SELECT module FROM symbol_files JOIN modules m ON m.number = module"
		       " WHERE upper(debug_id) = upper($1) AND ($2 = ''"
		       "  OR module_id NOT LIKE 'code:%' OR module_id = 'code:' || lower($2))"
		       " ORDER BY module_id LIKE 'code:%' DESC, module DESC LIMIT 1",
		       sql_text(debug_id), sql_text(tells ? code_id : ""));
	return module_note_use(db, module);
}

static struct rows keys_of(struct db *db, int64_t module)
{
	return db_query(db,
			"SELECT symbol_key FROM symbol_keys WHERE module = $1 ORDER BY symbol_key",
			sql_int(module));
}

static bool next_name(struct rows *keys, struct bytes *name)
{
	while (rows_next(keys)) {
		struct bytes key = column_bytes(keys, 0);
		*name = bytes_from(key, strlen(NAME_KEY));
		if (bytes_start_with(key, NAME_KEY))
			return true;
	}
	return false;
}

static bool is_alike(struct bytes name, const char *text)
{
	return name.size > 0 && name.size == strlen(text) &&
	       strncasecmp((const char *)name.data, text, name.size) == 0;
}

static bool is_called(struct db *db, int64_t module, const char *wanted)
{
	struct bytes name;
	for (struct rows keys = keys_of(db, module); next_name(&keys, &name);)
		if (is_alike(name, wanted))
			return true;
	return false;
}

int64_t module_by_code_id(struct db *db, const char *code_id, const char *code_file)
{
	struct rows rows = db_query(db,
				    "SELECT module, module_id LIKE 'code:%'"
				    " FROM symbol_files JOIN modules m ON m.number = module"
				    " WHERE upper(code_id) = upper($1) ORDER BY module DESC",
				    sql_text(code_id));
	while (rows_next(&rows)) {
		int64_t module = column_int(&rows, 0);
		bool is_unique = column_int(&rows, 1) || strlen(code_id) >= GUID_DIGITS;
		if (is_unique || is_called(db, module, code_file))
			return module_note_use(db, module);
	}
	return 0;
}

static bool is_pdb(struct bytes name)
{
	return is_alike(bytes_from(name, name.size - strlen(".pdb")), ".pdb");
}

const char *module_pdb_name(struct db *db, int64_t module, struct arena *arena)
{
	struct bytes name;
	for (struct rows keys = keys_of(db, module); next_name(&keys, &name);)
		if (is_pdb(name))
			return arena_string(arena, name);
	return NULL;
}

const char *sym_file_name(struct arena *arena, const char *debug_file)
{
	struct bytes name = bytes_of_string(debug_file);
	size_t stem = name.size - (is_pdb(name) ? strlen(".pdb") : 0);
	return arena_printf(arena, "%.*s.sym", (int)stem, debug_file);
}
