#include "store/tokens.h"

#include "base/file.h"
#include "store/blobs/spool.h"
#include "store/clock.h"

#include <ctype.h>
#include <openssl/crypto.h>
#include <stdlib.h>
#include <unistd.h>

#define TOKEN_SIZE 40 // 238 bits, so a plain hash is as good as a slow one
#define MIN_TOKEN_SIZE 16

static bool hash_secret(struct bytes secret, struct digest *digest, struct error *err)
{
	struct hasher hasher = { 0 };
	hasher_add(&hasher, secret);
	return hasher_finish(&hasher, digest, err);
}

static bool write_new_token(struct store *store, struct error *err)
{
	static const char letters[] =
		"0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz";
	uint8_t line[TOKEN_SIZE + 1] = { [TOKEN_SIZE] = '\n' };
	for (size_t i = 0; i < TOKEN_SIZE; i++)
		line[i] = (uint8_t)letters[arc4random_uniform(sizeof letters - 1)];
	struct spool spool = spool_in(&store->folder, 0); // its file has mode 0600
	bool ok = spool_write(&spool, (struct bytes){ line, sizeof line }, err) &&
		  spool_install(&spool, ADMIN_TOKEN_FILE, err);
	spool_deinit(&spool);
	return ok;
}

static bool hash_token_file(struct bytes text, struct digest *digest, struct error *err)
{
	while (text.size > 0 && isspace(text.data[text.size - 1]))
		text.size--;
	bool sound = text.size >= MIN_TOKEN_SIZE;
	for (size_t i = 0; i < text.size; i++)
		sound = sound && isalnum(text.data[i]);
	if (!sound)
		return error_set(
			err, ERR_INVALID,
			"a token is at least %d letters and digits; remove the file to get "
			"a new one",
			MIN_TOKEN_SIZE);
	return hash_secret(text, digest, err);
}

static void save_admin(struct db *db, void *digest)
{
	db_run(db,
	       "INSERT INTO tokens (name, role, sha256, selector, created)"
	       " VALUES ('admin', 'admin', $1, $2, $3) ON CONFLICT (name) DO UPDATE"
	       " SET sha256 = $1, selector = $2, created = $3 WHERE tokens.sha256 <> $1",
	       sql_bytes(digest_bytes(digest)), sql_int(digest_prefix(digest)),
	       sql_int(clock_now()));
}

bool tokens_set_up_admin(struct store *store, bool *created, struct error *err)
{
	struct path path = folder_path(&store->folder, ADMIN_TOKEN_FILE);
	*created = access(path.text, F_OK) != 0;
	if (*created && !write_new_token(store, err))
		return false;
	struct bytes text;
	struct digest digest;
	bool ok = file_map(path.text, &text, err) && hash_token_file(text, &digest, err);
	file_unmap(&text);
	if (!ok)
		return error_set(err, err->code, "%s: %s", path.text, err->message);
	return catalog_write(store->catalog, save_admin, &digest, err);
}

struct search {
	struct digest digest;
	struct arena *arena;
	struct token *token;
};

// The catalog sees only part of the hash. The whole is compared here, in constant time.
static void find_by_hash(struct db *db, void *context)
{
	struct search *search = context;
	struct rows rows = db_query(db, "SELECT sha256, name, role FROM tokens WHERE selector = $1",
				    sql_int(digest_prefix(&search->digest)));
	while (rows_next(&rows)) {
		struct bytes held = column_bytes(&rows, 0);
		if (held.size == DIGEST_SIZE &&
		    CRYPTO_memcmp(held.data, search->digest.bytes, DIGEST_SIZE) == 0)
			*search->token = (struct token){
				.name = column_copy_text(&rows, 1, search->arena),
				.role = column_copy_text(&rows, 2, search->arena),
			};
	}
}

bool token_find(struct store *store, const char *secret, struct arena *arena, struct token *token,
		struct error *err)
{
	*token = (struct token){ 0 };
	struct search search = { .arena = arena, .token = token };
	return hash_secret(bytes_of_string(secret), &search.digest, err) &&
	       catalog_read(store->catalog, find_by_hash, &search, err);
}
