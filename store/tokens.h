// Access tokens. The catalog holds only their hashes. Safe from any thread that may block. Results
// live in the caller's arena.
#pragma once

#include "store/digest.h"
#include "store/store.h"

#define MIN_SECRET_SIZE 16
#define MAX_SECRET_SIZE 256

struct token {
	const char *name; // NULL if there is no such token
	const char *role;
	const char *product; // that it is pinned to; may be NULL
	bool may_download;
	int64_t created;
};

#define TOKEN_COLUMNS "name, role, product, may_download, created"
struct token token_from_row(const struct rows *row, struct arena *arena);

struct secret {
	char text[41]; // 238 bits, so a plain hash is as good as a slow one
};

struct secret secret_random(void);
// Letters and digits, which need escaping nowhere.
bool secret_is_sound(struct bytes secret, size_t min_size);

// These two run in their caller's transaction, and take a secret's SHA-256.
bool secret_is_taken(struct db *db, const struct digest *digest, const char *but_for);
// Returns false if the name is taken.
bool token_insert(struct db *db, const struct token *token, const struct digest *digest);

// Fails with ERR_CONFLICT if the name or the secret is taken. `actor` is as in store/history.h.
bool token_create(struct store *store, const char *actor, struct token *token, const char *secret,
		  struct error *err);
bool token_find(struct store *store, const char *secret, struct arena *arena, struct token *token,
		struct error *err);
// Finds it only if it has been found lately, and so does not block.
bool token_recall(struct store *store, const char *secret, struct arena *arena,
		  struct token *token);
// By name.
bool tokens_list(struct store *store, struct page *page, struct arena *arena, struct token **tokens,
		 struct error *err);
// The server is never left without its admin token: a new one takes its place in the file.
bool token_revoke(struct store *store, const char *actor, const char *name, struct arena *arena,
		  struct token *token, struct error *err);
