#include "store/search/releases.h"

int64_t release_take(struct db *db, const char *product, const char *version, int64_t crashes)
{
	struct value row[] = { [1] = sql_text(product), sql_text(version), sql_int(crashes) };
	int64_t number = db_recall_int(
		db, "SELECT number FROM releases WHERE product = $1 AND version = $2", row);
	if (!number)
		return rows_first_int(db_start(db,
					       "INSERT INTO releases (product, version, uses)"
					       " VALUES ($1, $2, $3) RETURNING number",
					       row));
	db_run(db, "UPDATE releases SET uses = uses + $2 WHERE number = $1", sql_int(number),
	       sql_int(crashes));
	return number;
}

void release_give_back(struct db *db, int64_t number)
{
	if (number &&
	    !db_change(db, "UPDATE releases SET uses = uses - 1 WHERE number = $1 AND uses > 1",
		       sql_int(number)))
		db_run(db, "DELETE FROM releases WHERE number = $1", sql_int(number));
}

bool release_read(struct db *db, int64_t number, struct arena *arena, const char **product,
		  const char **version)
{
	struct rows row = db_query(db, "SELECT product, version FROM releases WHERE number = $1",
				   sql_int(number));
	bool exists = rows_next(&row);
	*product = (exists ? column_copy_text(&row, 0, arena) : NULL) ?: "";
	*version = (exists ? column_copy_text(&row, 1, arena) : NULL) ?: "";
	return exists;
}
