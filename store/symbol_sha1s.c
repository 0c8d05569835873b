#include "store/symbol_sha1s.h"

void sha1_note(struct db *db, const char *sha1, int64_t file, size_t yield)
{
	db_run(db,
	       "INSERT INTO symbol_sha1s SELECT $1, number, $3 FROM symbol_files WHERE number = $2"
	       " ON CONFLICT (sha1, file) DO UPDATE SET yield = $3",
	       sql_text(sha1), sql_int(file), sql_int((int64_t)yield));
}

int64_t sha1_find(struct db *db, const char *sha1)
{
	return db_int(db,
		      "SELECT min(file) FROM symbol_sha1s WHERE sha1 = $1 GROUP BY sha1"
		      " HAVING count(*) >= max(yield)",
		      sql_text(sha1));
}

struct rows sha1_blobs(struct db *db, const char *sha1)
{
	return db_query(db,
			"SELECT f.blob_key, f.size, m.error IS NOT NULL FROM symbol_sha1s"
			" JOIN symbol_files f ON f.number = file"
			" JOIN modules m ON m.number = f.module WHERE sha1 = $1",
			sql_text(sha1));
}

struct rows sha1_files(struct db *db, const char *sha1)
{
	return db_query(db, "SELECT file FROM symbol_sha1s WHERE sha1 = $1", sql_text(sha1));
}
