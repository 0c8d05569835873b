// SHA-256, or on request SHA-1. A hasher belongs to one thread at a time; a zeroed one is ready.
// Failure is remembered, and reported at the end.
#pragma once

#include "base/error.h"

#define DIGEST_SIZE 32
#define SHA1_SIZE 20

struct digest {
	uint8_t bytes[DIGEST_SIZE];
	char hex[2 * DIGEST_SIZE + 1];
};

struct hasher {
	struct evp_md_ctx_st *state;
	bool is_sha1; // for the protocols that name files so; only the digest's `hex` is of use
	bool failed;
};

void hasher_add(struct hasher *hasher, struct bytes data);
// Adds the size too, so that no two sequences of fields hash alike.
void hasher_add_field(struct hasher *hasher, struct bytes field);
// Also releases the hasher.
bool hasher_finish(struct hasher *hasher, struct digest *digest, struct error *err);
void hasher_deinit(struct hasher *hasher);
// The SHA-256 of one piece.
bool digest_of(struct bytes data, struct digest *digest, struct error *err);

static inline struct bytes digest_bytes(const struct digest *digest)
{
	return (struct bytes){ digest->bytes, DIGEST_SIZE };
}

// The first 64 bits.
int64_t digest_prefix(const struct digest *digest);
