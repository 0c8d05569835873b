#include "store/digest.h"

#include "base/cursor.h"

#include <endian.h>
#include <openssl/crypto.h>
#include <openssl/evp.h>
#include <pthread.h>

// Left to itself, OpenSSL looks the algorithm up by name for every digest.
static EVP_MD *sha256;
// If it had no memory for its own context, OpenSSL 3.0 goes on to use a lock that it never made.
static bool has_started;

// OpenSSL lists each kind of algorithm once, and what it had no memory for then is missing for
// good. So that is done at the start, for the HMAC of webhooks too.
static void fetch_algorithms(void)
{
	has_started = OSSL_LIB_CTX_get0_global_default() != NULL;
	if (!has_started)
		return;
	sha256 = EVP_MD_fetch(NULL, "SHA256", NULL);
	EVP_MAC_free(EVP_MAC_fetch(NULL, "HMAC", NULL));
}

static const EVP_MD *algorithm_of(const struct hasher *hasher)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;
	pthread_once(&once, fetch_algorithms);
	if (!has_started)
		return NULL;
	return hasher->is_sha1 ? EVP_sha1() : sha256 ?: EVP_sha256();
}

void hasher_add(struct hasher *hasher, struct bytes data)
{
	if (!hasher->state && !hasher->failed) {
		const EVP_MD *algorithm = algorithm_of(hasher);
		hasher->state = algorithm ? EVP_MD_CTX_new() : NULL;
		hasher->failed = !hasher->state || !EVP_DigestInit(hasher->state, algorithm);
	}
	hasher->failed = hasher->failed || !EVP_DigestUpdate(hasher->state, data.data, data.size);
}

void hasher_add_field(struct hasher *hasher, struct bytes field)
{
	uint64_t size = htole64(field.size);
	hasher_add(hasher, (struct bytes){ (const uint8_t *)&size, sizeof size });
	hasher_add(hasher, field);
}

bool hasher_finish(struct hasher *hasher, struct digest *digest, struct error *err)
{
	*digest = (struct digest){ 0 };
	hasher_add(hasher, (struct bytes){ 0 });
	bool ok = !hasher->failed && EVP_DigestFinal(hasher->state, digest->bytes, NULL);
	size_t size = hasher->is_sha1 ? SHA1_SIZE : DIGEST_SIZE;
	hasher_deinit(hasher);
	for (size_t i = 0; i < 2 * size; i++)
		digest->hex[i] = "0123456789abcdef"[digest->bytes[i / 2] >> (i % 2 ? 0 : 4) & 15];
	return ok || error_no_memory(err);
}

void hasher_deinit(struct hasher *hasher)
{
	EVP_MD_CTX_free(hasher->state);
	*hasher = (struct hasher){ 0 };
}

bool digest_of(struct bytes data, struct digest *digest, struct error *err)
{
	struct hasher hasher = { 0 };
	hasher_add(&hasher, data);
	return hasher_finish(&hasher, digest, err);
}

int64_t digest_prefix(const struct digest *digest)
{
	struct cursor c = cursor_over(digest_bytes(digest), true);
	return cursor_int(&c, 8);
}
