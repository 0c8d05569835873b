// By FIPS 180-4 and RFC 2104.
#include "clients/capture/sha256.h"

#include "base/cursor.h"

#define BLOCK_SIZE 64
#define INNER_PAD 0x36
#define OUTER_PAD 0x5c

struct hash {
	uint32_t state[8];
	uint8_t block[BLOCK_SIZE];
	uint64_t size;
};

// The fractions of the first primes' square roots, and of their cube roots.
static const struct hash empty = { .state = { 0x6a09e667, 0xbb67ae85, 0x3c6ef372, 0xa54ff53a,
					      0x510e527f, 0x9b05688c, 0x1f83d9ab, 0x5be0cd19 } };
static const uint32_t round_constants[64] = {
	0x428a2f98, 0x71374491, 0xb5c0fbcf, 0xe9b5dba5, 0x3956c25b, 0x59f111f1, 0x923f82a4,
	0xab1c5ed5, 0xd807aa98, 0x12835b01, 0x243185be, 0x550c7dc3, 0x72be5d74, 0x80deb1fe,
	0x9bdc06a7, 0xc19bf174, 0xe49b69c1, 0xefbe4786, 0x0fc19dc6, 0x240ca1cc, 0x2de92c6f,
	0x4a7484aa, 0x5cb0a9dc, 0x76f988da, 0x983e5152, 0xa831c66d, 0xb00327c8, 0xbf597fc7,
	0xc6e00bf3, 0xd5a79147, 0x06ca6351, 0x14292967, 0x27b70a85, 0x2e1b2138, 0x4d2c6dfc,
	0x53380d13, 0x650a7354, 0x766a0abb, 0x81c2c92e, 0x92722c85, 0xa2bfe8a1, 0xa81a664b,
	0xc24b8b70, 0xc76c51a3, 0xd192e819, 0xd6990624, 0xf40e3585, 0x106aa070, 0x19a4c116,
	0x1e376c08, 0x2748774c, 0x34b0bcb5, 0x391c0cb3, 0x4ed8aa4a, 0x5b9cca4f, 0x682e6ff3,
	0x748f82ee, 0x78a5636f, 0x84c87814, 0x8cc70208, 0x90befffa, 0xa4506ceb, 0xbef9a3f7,
	0xc67178f2,
};

static uint32_t rotate(uint32_t x, unsigned bits)
{
	return x >> bits | x << (32 - bits);
}

static void absorb_block(struct hash *hash)
{
	uint32_t w[COUNT_OF(round_constants)], v[COUNT_OF(hash->state)];
	struct cursor c = cursor_over((struct bytes){ hash->block, BLOCK_SIZE }, true);
	for (size_t i = 0; i < 16; i++)
		w[i] = cursor_u32(&c);
	for (size_t i = 16; i < COUNT_OF(w); i++) {
		uint32_t x = w[i - 15], y = w[i - 2];
		w[i] = w[i - 16] + (rotate(x, 7) ^ rotate(x, 18) ^ x >> 3) + w[i - 7] +
		       (rotate(y, 17) ^ rotate(y, 19) ^ y >> 10);
	}
	memcpy(v, hash->state, sizeof v);
	for (size_t i = 0; i < COUNT_OF(w); i++) {
		uint32_t a = v[0], e = v[4];
		uint32_t choice = (e & v[5]) ^ (~e & v[6]);
		uint32_t majority = (a & v[1]) ^ (a & v[2]) ^ (v[1] & v[2]);
		uint32_t sum = v[7] + (rotate(e, 6) ^ rotate(e, 11) ^ rotate(e, 25)) + choice +
			       round_constants[i] + w[i];
		memmove(v + 1, v, sizeof v - sizeof *v);
		v[4] += sum;
		v[0] = sum + (rotate(a, 2) ^ rotate(a, 13) ^ rotate(a, 22)) + majority;
	}
	for (size_t i = 0; i < COUNT_OF(v); i++)
		hash->state[i] += v[i];
}

static void absorb(struct hash *hash, uint8_t byte)
{
	hash->block[hash->size++ % BLOCK_SIZE] = byte;
	if (hash->size % BLOCK_SIZE == 0)
		absorb_block(hash);
}

static void finish(struct hash *hash, uint8_t digest[SHA256_SIZE])
{
	uint64_t bits = 8 * hash->size;
	absorb(hash, 0x80);
	while (hash->size % BLOCK_SIZE != BLOCK_SIZE - sizeof bits)
		absorb(hash, 0);
	for (int shift = 56; shift >= 0; shift -= 8)
		absorb(hash, (uint8_t)(bits >> shift));
	for (size_t i = 0; i < SHA256_SIZE; i++)
		digest[i] = (uint8_t)(hash->state[i / 4] >> (24 - 8 * (i % 4)));
}

static void hash_with_key(struct bytes key, uint8_t pad, struct bytes message,
			  uint8_t digest[SHA256_SIZE])
{
	struct hash hash = empty;
	for (size_t i = 0; i < BLOCK_SIZE; i++)
		absorb(&hash, pad ^ (i < key.size ? key.data[i] : 0));
	for (size_t i = 0; i < message.size; i++)
		absorb(&hash, message.data[i]);
	finish(&hash, digest);
}

void hmac_sha256(struct bytes key, struct bytes message, uint8_t digest[SHA256_SIZE])
{
	uint8_t inner[SHA256_SIZE];
	hash_with_key(key, INNER_PAD, message, inner);
	hash_with_key(key, OUTER_PAD, (struct bytes){ inner, sizeof inner }, digest);
}
