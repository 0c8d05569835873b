// The catalog as a database: SQLite's own trees, and rows that others depend on.
#include "store/check/inspection.h"
#include "store/groups.h"
#include "store/uuid.h"

#include <inttypes.h>
#include <sqlite3.h>

// Returns its first complaint, or NULL. SQLite's wording is all that tells an index which is out of
// step with its table from a tree that is broken.
static const char *ask_sqlite(struct inspection *in, bool *is_of_indexes)
{
	const char *first = NULL;
	*is_of_indexes = true;
	for (struct rows rows = db_query(in->db, "PRAGMA integrity_check"); rows_next(&rows);) {
		const char *text = column_text(&rows, 0) ?: "";
		if (strcmp(text, "ok") == 0)
			continue;
		*is_of_indexes &=
			strstr(text, "missing from index") || strstr(text, "entries in index");
		const char *line = strstr(text, "***\n"); // after a heading
		text = line ? line + strlen("***\n") : text;
		first = first ?: arena_printf(&in->arena, "%.*s", (int)strcspn(text, "\n"), text);
	}
	// A full disk or a lack of memory stops it too, and says nothing about the catalog.
	in->is_catalog_damaged =
		db_has_failed(in->db) && sqlite3_errcode(db_handle(in->db)) == SQLITE_CORRUPT;
	return first;
}

// It also complains of a page that it had no memory to read, so it has to do so twice.
static const char *ask_sqlite_twice(struct inspection *in, bool *is_of_indexes)
{
	return ask_sqlite(in, is_of_indexes) && !db_has_failed(in->db)
		       ? ask_sqlite(in, is_of_indexes)
		       : NULL;
}

bool check_integrity(struct inspection *in)
{
	bool is_of_indexes;
	const char *complaint = ask_sqlite_twice(in, &is_of_indexes);
	if (complaint && is_of_indexes && !db_has_failed(in->db)) {
		if (!found(in, "one of SQLite's indexes is wrong: %s", complaint)) {
			in->is_catalog_damaged = !db_has_failed(in->db);
			return false;
		}
		db_script(in->db, "REINDEX");
		complaint = ask_sqlite_twice(in, &is_of_indexes);
	}
	if (complaint && !in->arena.failed) {
		in->is_catalog_damaged = true;
		struct error err;
		error_set(&err, ERR_IO, CATALOG_FILE " is damaged: %s", complaint);
		db_fail(in->db, &err);
	}
	return false;
}

// Its hash took in its reporter's id, which went with the row, so it is hashed afresh.
static void revive_crashes(struct inspection *in)
{
	struct db *db = in->db;
	struct rows rows = db_query(db, "SELECT DISTINCT crash FROM crash_files"
					" WHERE crash NOT IN (SELECT number FROM crashes)");
	while (rows_next(&rows)) {
		struct value crash = sql_int(column_int(&rows, 0));
		struct uuid id = uuid_random();
		if (!found(in, "a crash has files but no row, so it takes a new id%s%s",
			   in->mends ? ": " : "", in->mends ? id.text : ""))
			continue;
		db_run(db,
		       "INSERT INTO crashes (number, id, received, crashed_at, state)"
		       " VALUES ($1, $2, $3, $3, 'queued')",
		       crash, sql_text(id.text), sql_int(clock_now()));
		db_run(db, "DELETE FROM resend_keys WHERE crash = $1 AND is_report_id = 0", crash);
	}
}

#define UNSENT " FROM crashes WHERE number NOT IN (SELECT crash FROM submissions)"
#define HOMELESS " FROM symbol_files WHERE module NOT IN (SELECT number FROM modules)"
#define OWN_PRODUCT "coalesce(crashes.product, '')"
#define OWN_SIGNATURE "coalesce(crashes.signature, '" GROUP_UNREADABLE "')"
#define IS_MISFILED                                                                       \
	" WHERE (state <> 'queued' OR group_number IS NOT NULL) AND NOT EXISTS (SELECT 1" \
	" FROM crash_groups g WHERE g.number = group_number AND g.product = " OWN_PRODUCT \
	" AND g.signature IN (" OWN_SIGNATURE ", '" GROUP_OVERFLOW "'))"
#define IS_ADRIFT \
	" WHERE merged_into NOT IN (SELECT number FROM crash_groups) AND merged_into IS NOT NULL"

static const struct rule rules[] = {
	{ "crashes with no row for what was sent beside their files", "SELECT count(*)" UNSENT,
	  "INSERT INTO submissions (crash, annotations, warnings) SELECT number, x'', x''" UNSENT },
	{ "symbol files with no module", "SELECT count(*)" HOMELESS,
	  "INSERT INTO modules (number, module_id, is_companion, files_hash, index_version, "
	  "warnings)"
	  " SELECT module, 'file:' || min(sha256), min(form NOT IN ('elf', 'breakpad')), '', 0, "
	  "x''" HOMELESS " GROUP BY module" },
	// A group that has gone gets its number back, which links and tallies know it by.
	{ "crashes that are not in the group of their signature",
	  "SELECT count(*) FROM crashes" IS_MISFILED,
	  "INSERT INTO crash_groups (number, product, signature) SELECT DISTINCT group_number,"
	  " " OWN_PRODUCT ", " OWN_SIGNATURE " FROM crashes" IS_MISFILED " ON CONFLICT DO NOTHING;"
	  "INSERT INTO crash_groups (product, signature) SELECT DISTINCT"
	  " " OWN_PRODUCT ", " OWN_SIGNATURE " FROM crashes" IS_MISFILED " ON CONFLICT DO NOTHING;"
	  "UPDATE crashes SET group_number = (SELECT g.number FROM crash_groups g"
	  " WHERE g.product = " OWN_PRODUCT " AND g.signature = " OWN_SIGNATURE ")" IS_MISFILED },
	{ "groups that are merged into one that has gone",
	  "SELECT count(*) FROM crash_groups" IS_ADRIFT,
	  "UPDATE crash_groups SET merged_into = NULL" IS_ADRIFT },
};

// The schema says what each row hangs from. Originals have been given their rows back by now.
static void drop_dangling_rows(struct inspection *in)
{
	struct buffer script = { 0 };
	struct rows rows = db_query(
		in->db,
		"SELECT bad.\"table\", count(*), printf("
		"  'DELETE FROM \"%w\" WHERE \"%w\" NOTNULL AND \"%w\" NOT IN (SELECT \"%w\" FROM "
		"\"%w\");',"
		"  bad.\"table\", link.\"from\", link.\"from\","
		"  (SELECT name FROM pragma_table_info(bad.parent) WHERE pk = 1), bad.parent)"
		" FROM pragma_foreign_key_check AS bad"
		" JOIN pragma_foreign_key_list(bad.\"table\") AS link ON link.id = bad.fkid"
		" WHERE bad.\"table\" NOT IN ('crash_files', 'symbol_files') GROUP BY 1, bad.fkid");
	while (rows_next(&rows))
		if (found(in, "rows of %s that belong to nothing: %" PRId64,
			  column_text(&rows, 0) ?: "", column_int(&rows, 1)))
			buffer_text(&script, column_text(&rows, 2) ?: "");
	const char *text = buffer_string(&script);
	if (script.failed)
		db_fail_for_memory(in->db);
	db_script(in->db, text);
	buffer_deinit(&script);
}

bool check_rows(struct inspection *in)
{
	revive_crashes(in);
	apply_rules(in, rules, COUNT_OF(rules));
	drop_dangling_rows(in);
	return false;
}
