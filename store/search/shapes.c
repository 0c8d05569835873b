#include "store/search/shapes.h"

#include "store/digest.h"
#include "store/search/postings.h"
#include "store/string_pack.h"

int64_t shape_take(struct db *db, struct bytes traits)
{
	struct digest digest;
	struct error err;
	if (!digest_of(traits, &digest, &err)) {
		db_fail(db, &err);
		return 0;
	}
	struct value hash = sql_bytes(digest_bytes(&digest));
	int64_t number = db_recall(db, "SELECT number FROM shapes WHERE sha256 = $1", hash);
	if (!number) {
		number = db_int(db,
				"INSERT INTO shapes (sha256, uses, traits) VALUES ($1, 1, $2)"
				" RETURNING number",
				hash, sql_bytes(traits));
		postings_add(db, true, traits, number);
	} else {
		db_run(db, "UPDATE shapes SET uses = uses + 1 WHERE number = $1", sql_int(number));
	}
	return number;
}

void shape_give_back(struct db *db, int64_t number)
{
	if (!number ||
	    db_change(db, "UPDATE shapes SET uses = uses - 1 WHERE number = $1 AND uses > 1",
		      sql_int(number)))
		return;
	struct rows row = db_query(db, "DELETE FROM shapes WHERE number = $1 RETURNING traits",
				   sql_int(number));
	while (rows_next(&row))
		postings_remove(db, true, column_bytes(&row, 0), number);
}

struct bytes shape_traits(struct db *db, int64_t number)
{
	struct rows row =
		db_query(db, "SELECT traits FROM shapes WHERE number = $1", sql_int(number));
	return rows_next(&row) ? column_bytes(&row, 0) : (struct bytes){ 0 };
}

const char *shape_trait(struct db *db, int64_t number, const char *key, struct arena *arena)
{
	struct bytes rest = shape_traits(db, number);
	for (const char *each; (each = pack_next(&rest));) {
		const char *value = pack_next(&rest) ?: "";
		if (strcmp(each, key) == 0)
			return arena_string(arena, bytes_of_string(value));
	}
	return NULL;
}
