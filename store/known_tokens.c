#include "store/known_tokens.h"

#include <openssl/crypto.h>
#include <stdlib.h>

#define SLOT_COUNT 64

struct slot {
	uint8_t digest[DIGEST_SIZE];
	struct edition edition;
	struct token token;
	struct arena arena;
};

struct known_tokens {
	pthread_mutex_t lock;
	struct slot slots[SLOT_COUNT];
};

struct known_tokens *known_tokens_create(void)
{
	struct known_tokens *known = calloc(1, sizeof *known);
	if (known)
		pthread_mutex_init(&known->lock, NULL);
	return known;
}

void known_tokens_destroy(struct known_tokens *known)
{
	for (size_t i = 0; known && i < SLOT_COUNT; i++)
		arena_deinit(&known->slots[i].arena);
	free(known);
}

static struct slot *slot_for(struct known_tokens *known, const struct digest *digest)
{
	return &known->slots[digest->bytes[0] % SLOT_COUNT];
}

// Returns false if it is not whole.
static bool copy_token(struct token *to, const struct token *from, struct arena *arena)
{
	*to = *from;
	to->name = arena_string(arena, bytes_of_string(from->name));
	to->role = arena_string(arena, bytes_of_string(from->role));
	to->product = from->product ? arena_string(arena, bytes_of_string(from->product)) : NULL;
	return !arena->failed;
}

void known_tokens_add(struct store *store, const struct digest *digest, const struct token *token,
		      struct edition edition)
{
	struct known_tokens *known = store->known_tokens;
	struct slot *slot = slot_for(known, digest);
	pthread_mutex_lock(&known->lock);
	arena_deinit(&slot->arena);
	memcpy(slot->digest, digest->bytes, DIGEST_SIZE);
	slot->edition =
		copy_token(&slot->token, token, &slot->arena) ? edition : (struct edition){ 0 };
	pthread_mutex_unlock(&known->lock);
}

bool known_tokens_find(struct store *store, const struct digest *digest, struct arena *arena,
		       struct token *token)
{
	struct known_tokens *known = store->known_tokens;
	const struct slot *slot = slot_for(known, digest);
	struct token copy;
	pthread_mutex_lock(&known->lock);
	bool is_found = catalog_is_at(store->catalog, slot->edition) &&
			CRYPTO_memcmp(slot->digest, digest->bytes, DIGEST_SIZE) == 0 &&
			copy_token(&copy, &slot->token, arena);
	pthread_mutex_unlock(&known->lock);
	if (is_found)
		*token = copy;
	return is_found;
}
