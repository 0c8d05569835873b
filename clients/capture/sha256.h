// HMAC-SHA-256, which libcrypto cannot lend to a signal handler. No state.
#pragma once

#include "base/bytes.h"

#define SHA256_SIZE 32

// The key has at most 64 bytes.
void hmac_sha256(struct bytes key, struct bytes message, uint8_t digest[SHA256_SIZE]);
