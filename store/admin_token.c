#include "store/admin_token.h"

#include "base/file.h"
#include "base/log.h"
#include "base/text.h"
#include "base/trim.h"
#include "store/blobs/spool.h"

#include <unistd.h>

#define ADOPTED_FILE ADMIN_TOKEN_FILE ".adopted" // a node's: the hash of what it last found there

static bool write_line(struct store *store, const char *name, const char *text, struct error *err)
{
	struct spool spool = spool_in(&store->folder, 0); // its file has mode 0600
	spool.may_use_reserve = true;
	bool ok = spool_write(&spool, bytes_of_string(text), err) &&
		  spool_write(&spool, bytes_of_string("\n"), err) &&
		  spool_install(&spool, name, err);
	spool_deinit(&spool);
	return ok;
}

bool admin_token_renew(struct store *store, struct error *err)
{
	return write_line(store, ADMIN_TOKEN_FILE, secret_random().text, err);
}

static bool hash_token_file(struct bytes text, struct digest *digest, struct error *err)
{
	if (text_is_utf16(text))
		return error_set(err, ERR_INVALID, "it is in UTF-16; save it as UTF-8");
	text = bytes_trim(text_unmarked(text));
	if (secret_is_sound(text, MIN_SECRET_SIZE))
		return digest_of(text, digest, err);
	return error_set(
		err, ERR_INVALID,
		"a token is at least %d letters and digits; remove the file to get a new one",
		MIN_SECRET_SIZE);
}

static bool was_adopted(const struct store *store, const struct digest *digest)
{
	struct bytes text;
	bool is_same = file_map(folder_path(&store->folder, ADOPTED_FILE).text, &text,
				&(struct error){ 0 }) &&
		       bytes_start_with(text, digest->hex);
	file_unmap(&text);
	return is_same;
}

struct adoption {
	struct digest digest;
	bool gives_way, has_given_way; // to another token that the catalog has
};

static void save_admin(struct db *db, void *context)
{
	struct adoption *adoption = context;
	struct value hash = sql_bytes(digest_bytes(&adoption->digest));
	adoption->has_given_way =
		adoption->gives_way &&
		db_int(db,
		       "SELECT 1 FROM tokens WHERE name = '" ADMIN_TOKEN_NAME "' AND sha256 <> $1",
		       hash);
	if (adoption->has_given_way)
		return;
	struct error err;
	if (secret_is_taken(db, &adoption->digest, ADMIN_TOKEN_NAME)) {
		error_set(&err, ERR_CONFLICT,
			  "the file " ADMIN_TOKEN_FILE
			  " holds another token; remove it to get a new one");
		db_fail(db, &err);
	}
	db_end_edition(db);
	db_run(db, "DELETE FROM tokens WHERE name = '" ADMIN_TOKEN_NAME "' AND sha256 <> $1", hash);
	struct token admin = { .name = ADMIN_TOKEN_NAME, .role = "admin", .created = clock_now() };
	token_insert(db, &admin, &adoption->digest);
}

// The file may be a mounted secret that cannot be removed, and is then passed over at each start.
static void drop_outdated_file(const struct store *store)
{
	struct error err;
	log_info("the admin token is now another node's, and is in that one's data folder");
	if (folder_remove(&store->folder, ADMIN_TOKEN_FILE, &err))
		folder_remove(&store->folder, ADOPTED_FILE, &err);
}

static bool adopt(struct store *store, bool gives_way, struct error *err)
{
	struct path path = folder_path(&store->folder, ADMIN_TOKEN_FILE);
	struct bytes text;
	struct adoption adoption;
	bool ok = file_map(path.text, &text, err) && hash_token_file(text, &adoption.digest, err);
	file_unmap(&text);
	if (!ok)
		return error_set(err, err->code, "%s: %s", path.text, err->message);
	bool is_old = store->bucket && was_adopted(store, &adoption.digest);
	adoption.gives_way = gives_way || is_old;
	if (!catalog_write(store->catalog, save_admin, &adoption, err))
		return false;
	if (adoption.has_given_way)
		drop_outdated_file(store);
	return !store->bucket || is_old || adoption.has_given_way ||
	       write_line(store, ADOPTED_FILE, adoption.digest.hex, err);
}

bool admin_token_adopt(struct store *store, struct error *err)
{
	return adopt(store, false, err);
}

static void look_for_admin(struct db *db, void *exists)
{
	*(bool *)exists = db_int(db, "SELECT 1 FROM tokens WHERE name = '" ADMIN_TOKEN_NAME "'");
}

bool admin_token_set_up(struct store *store, bool *created, struct error *err)
{
	bool lacks_file = access(folder_path(&store->folder, ADMIN_TOKEN_FILE).text, F_OK) != 0;
	bool is_newcomer = store->bucket && lacks_file && !folder_has(&store->folder, ADOPTED_FILE);
	bool exists = false;
	bool ok = !is_newcomer || catalog_read(store->catalog, look_for_admin, &exists, err);
	// Two newcomers may both find none.
	ok = ok && (exists || ((!lacks_file || admin_token_renew(store, err)) &&
			       adopt(store, is_newcomer, err)));
	*created = lacks_file && folder_has(&store->folder, ADMIN_TOKEN_FILE);
	return ok;
}
