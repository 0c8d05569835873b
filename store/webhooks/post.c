#include "store/webhooks/post.h"

#include "base/base64.h"
#include "base/http_post.h"
#include "store/clock.h"
#include "store/digest.h"

#include <inttypes.h>
#include <openssl/hmac.h>
#include <stdio.h>
#include <stdlib.h>

#define SECRET_PREFIX "whsec_"

// For keys and signatures, which are of one size.
static const char *in_base64(struct arena *arena, const uint8_t bytes[DIGEST_SIZE])
{
	uint8_t text[(DIGEST_SIZE + 2) / 3 * 4 + 1];
	return arena_string(
		arena, (struct bytes){ text, (size_t)EVP_EncodeBlock(text, bytes, DIGEST_SIZE) });
}

const char *signing_secret_random(struct arena *arena)
{
	uint8_t key[DIGEST_SIZE];
	arc4random_buf(key, sizeof key);
	return arena_printf(arena, SECRET_PREFIX "%s", in_base64(arena, key));
}

static bool sign(const struct posting *posting, struct arena *arena, const char *headers[3],
		 struct error *err)
{
	int64_t now = clock_now() / SECOND;
	struct bytes secret = bytes_from(bytes_of_string(posting->secret), strlen(SECRET_PREFIX));
	struct bytes content =
		bytes_of_string(arena_printf(arena, "%s.%" PRId64 ".%.*s", posting->id, now,
					     (int)posting->body.size, posting->body.data));
	struct bytes key;
	uint8_t signature[DIGEST_SIZE];
	if (!base64_decode(arena, secret, &key) ||
	    !HMAC(EVP_sha256(), key.data, (int)key.size, content.data, content.size, signature,
		  NULL))
		return error_set(err, ERR_IO, "the message could not be signed");
	headers[0] = arena_printf(arena, "webhook-id: %s", posting->id);
	headers[1] = arena_printf(arena, "webhook-timestamp: %" PRId64, now);
	headers[2] = arena_printf(arena, "webhook-signature: v1,%s", in_base64(arena, signature));
	return !arena->failed || error_no_memory(err);
}

void post_message(struct posting *posting, int cancel_fd)
{
	struct arena arena = { 0 };
	struct error err;
	const char *headers[5] = { "Content-Type: application/json" };
	struct http_post post = {
		.url = posting->url,
		.headers = headers,
		.body = posting->body,
		.max_seconds = POST_SECONDS,
		.cancel_fd = cancel_fd,
	};
	bool is_answered = (!posting->secret || sign(posting, &arena, headers + 1, &err)) &&
			   http_post(&post, &err);
	posting->is_delivered = is_answered && post.status / 100 == 2;
	posting->was_interrupted = post.was_cancelled;
	if (is_answered)
		snprintf(posting->result, sizeof posting->result, "HTTP %ld%s", post.status,
			 post.status / 100 == 3 ? ", a redirect, which is not followed" : "");
	else
		snprintf(posting->result, sizeof posting->result, "%.120s", err.message);
	arena_deinit(&arena);
}
