#include "clients/cli/symbols/sha256.h"

#include "base/library.h"
#include "base/text.h"

#include <openssl/evp.h>

const char *sha256_of(struct bytes data, struct arena *arena)
{
	static __typeof__(EVP_Q_digest) *digest;
	const struct library_function wanted = { "EVP_Q_digest", &digest };
	if (!digest && !library_load("libcrypto.so.3", &wanted, 1, &(struct error){ 0 }))
		return NULL;
	uint8_t sum[EVP_MAX_MD_SIZE];
	size_t size;
	return digest(NULL, "SHA256", NULL, data.data, data.size, sum, &size)
		       ? text_hex(arena, (struct bytes){ sum, size })
		       : NULL;
}
