// The tokens that have been shown lately, so that a request need not read the catalog. Each is kept
// for one edition of that, which a revocation ends. Safe from any thread, and it does not block.
#pragma once

#include "store/digest.h"
#include "store/tokens.h"

// NULL if there is no memory.
struct known_tokens *known_tokens_create(void);
void known_tokens_destroy(struct known_tokens *known);

// The digest is that of its secret. It may displace another.
void known_tokens_add(struct store *store, const struct digest *digest, const struct token *token,
		      struct edition edition);
// Copies it into the arena, or returns false.
bool known_tokens_find(struct store *store, const struct digest *digest, struct arena *arena,
		       struct token *token);
