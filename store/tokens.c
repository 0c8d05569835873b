#include "store/tokens.h"

#include "base/buffer.h"
#include "store/admin_token.h"
#include "store/clock.h"
#include "store/history.h"
#include "store/known_tokens.h"

#include <ctype.h>
#include <openssl/crypto.h>
#include <stdlib.h>

struct secret secret_random(void)
{
	static const char letters[] =
		"0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz";
	struct secret secret = { 0 };
	for (size_t i = 0; i + 1 < sizeof secret.text; i++)
		secret.text[i] = letters[arc4random_uniform(sizeof letters - 1)];
	return secret;
}

bool secret_is_sound(struct bytes secret, size_t min_size)
{
	for (size_t i = 0; i < secret.size; i++)
		if (!isalnum(secret.data[i]))
			return false;
	return secret.size >= min_size;
}

struct token token_from_row(const struct rows *row, struct arena *arena)
{
	return (struct token){
		.name = column_copy_text(row, 0, arena),
		.role = column_copy_text(row, 1, arena),
		.product = column_copy_text(row, 2, arena),
		.may_download = column_int(row, 3),
		.created = column_int(row, 4),
	};
}

bool secret_is_taken(struct db *db, const struct digest *digest, const char *but_for)
{
	return db_int(db, "SELECT 1 FROM tokens WHERE selector = $1 AND sha256 = $2 AND name <> $3",
		      sql_int(digest_prefix(digest)), sql_bytes(digest_bytes(digest)),
		      sql_text(but_for));
}

bool token_insert(struct db *db, const struct token *token, const struct digest *digest)
{
	return db_change(db,
			 "INSERT INTO tokens (" TOKEN_COLUMNS ", sha256, selector)"
			 " VALUES ($1, $2, $3, $4, $5, $6, $7) ON CONFLICT DO NOTHING",
			 sql_text(token->name), sql_text(token->role), sql_text(token->product),
			 sql_int(token->may_download), sql_int(token->created),
			 sql_bytes(digest_bytes(digest)), sql_int(digest_prefix(digest)));
}

struct query {
	struct digest digest;
	const char *name, *actor;
	struct arena *arena;
	struct token *tokens;
	struct page *page;
};

static void record(struct db *db, const struct query *query, const char *action)
{
	const struct token *token = query->tokens;
	struct buffer detail = { 0 };
	buffer_printf(&detail, "%s (%s%s)", token->name, token->role,
		      token->may_download ? ", may download" : "");
	history_add(db, &(struct deed){ query->actor, action, .detail = buffer_string(&detail) });
	buffer_deinit(&detail);
}

static void add_token(struct db *db, void *context)
{
	const struct query *query = context;
	struct error err;
	record(db, query, "create_token");
	if (secret_is_taken(db, &query->digest, query->tokens->name))
		error_set(&err, ERR_CONFLICT, "another token has that value; revoke it first");
	else if (!token_insert(db, query->tokens, &query->digest))
		error_set(&err, ERR_CONFLICT,
			  "a token is called '%s' already; revoke it, or choose another name",
			  query->tokens->name);
	else
		return;
	db_fail(db, &err);
}

bool token_create(struct store *store, const char *actor, struct token *token, const char *secret,
		  struct error *err)
{
	struct query query = { .actor = actor, .tokens = token };
	token->created = clock_now();
	return digest_of(bytes_of_string(secret), &query.digest, err) &&
	       catalog_write(store->catalog, add_token, &query, err);
}

// The catalog sees only part of the hash. The whole is compared here, in constant time.
static void find_by_hash(struct db *db, void *context)
{
	struct query *query = context;
	struct rows rows =
		db_query(db, "SELECT " TOKEN_COLUMNS ", sha256 FROM tokens WHERE selector = $1",
			 sql_int(digest_prefix(&query->digest)));
	while (rows_next(&rows)) {
		struct bytes held = column_bytes(&rows, 5);
		if (held.size == DIGEST_SIZE &&
		    CRYPTO_memcmp(held.data, query->digest.bytes, DIGEST_SIZE) == 0)
			*query->tokens = token_from_row(&rows, query->arena);
	}
}

bool token_find(struct store *store, const char *secret, struct arena *arena, struct token *token,
		struct error *err)
{
	*token = (struct token){ 0 };
	struct query query = { .arena = arena, .tokens = token };
	if (!digest_of(bytes_of_string(secret), &query.digest, err))
		return false;
	if (known_tokens_find(store, &query.digest, arena, token))
		return true;
	struct edition edition = catalog_edition(store->catalog);
	if (!catalog_read(store->catalog, find_by_hash, &query, err))
		return false;
	if (token->name)
		known_tokens_add(store, &query.digest, token, edition);
	return true;
}

bool token_recall(struct store *store, const char *secret, struct arena *arena, struct token *token)
{
	struct digest digest;
	return digest_of(bytes_of_string(secret), &digest, &(struct error){ 0 }) &&
	       known_tokens_find(store, &digest, arena, token);
}

static void read_page(struct db *db, void *context)
{
	struct query *query = context;
	struct page *page = query->page;
	page->total = db_int(db, "SELECT count(*) FROM tokens");
	query->tokens = db_array(db, query->arena, page->limit, sizeof *query->tokens);
	struct rows rows = db_query(
		db, "SELECT " TOKEN_COLUMNS " FROM tokens ORDER BY name LIMIT $1 OFFSET $2",
		sql_int((int64_t)page->limit + 1), sql_int(page->cursor));
	while (page->count < page->limit && rows_next(&rows))
		query->tokens[page->count++] = token_from_row(&rows, query->arena);
	if (rows_next(&rows))
		page->next = page->cursor + (int64_t)page->count;
}

bool tokens_list(struct store *store, struct page *page, struct arena *arena, struct token **tokens,
		 struct error *err)
{
	struct query query = { .arena = arena, .page = page };
	bool ok = catalog_read(store->catalog, read_page, &query, err);
	*tokens = query.tokens;
	return ok;
}

static void delete_by_name(struct db *db, void *context)
{
	struct query *query = context;
	db_end_edition(db);
	struct rows row =
		db_query(db, "DELETE FROM tokens WHERE name = $1 RETURNING " TOKEN_COLUMNS,
			 sql_text(query->name));
	*query->tokens = rows_next(&row) ? token_from_row(&row, query->arena) : (struct token){ 0 };
	if (query->tokens->name)
		record(db, query, "revoke_token");
}

bool token_revoke(struct store *store, const char *actor, const char *name, struct arena *arena,
		  struct token *token, struct error *err)
{
	// The file comes first, or a restart would bring the old token back.
	bool is_admin = strcmp(name, ADMIN_TOKEN_NAME) == 0;
	struct query query = { .name = name, .actor = actor, .arena = arena, .tokens = token };
	if ((is_admin && !admin_token_renew(store, err)) ||
	    !catalog_write(store->catalog, delete_by_name, &query, err) ||
	    (is_admin && !admin_token_adopt(store, err)))
		return false;
	// The name is not repeated: it may be the secret, given by mistake.
	return token->name || error_set(err, ERR_NOT_FOUND,
					"no token has that name; list them to see their names");
}
