// Access tokens. The catalog holds only their hashes. Safe from any thread that may block.
#pragma once

#include "store/store.h"

#define ADMIN_TOKEN_FILE "admin-token"

struct token {
	const char *name; // NULL if there is no such token
	const char *role;
};

// Makes the token in ADMIN_TOKEN_FILE the one named "admin", first writing a new one there if the
// file is absent.
bool tokens_set_up_admin(struct store *store, bool *created, struct error *err);

// The strings live in the arena.
bool token_find(struct store *store, const char *secret, struct arena *arena, struct token *token,
		struct error *err);
