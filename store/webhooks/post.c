#include "store/webhooks/post.h"

#include "base/base64.h"
#include "base/http_client.h"
#include "base/shortage.h"
#include "store/clock.h"
#include "store/digest.h"

#include <inttypes.h>
#include <openssl/hmac.h>
#include <poll.h>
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
	    !shortage_watch(HMAC(EVP_sha256(), key.data, (int)key.size, content.data, content.size,
				 signature, NULL)))
		return error_set(err, ERR_IO, "the message could not be signed");
	headers[0] = arena_printf(arena, "webhook-id: %s", posting->id);
	headers[1] = arena_printf(arena, "webhook-timestamp: %" PRId64, now);
	headers[2] = arena_printf(arena, "webhook-signature: v1,%s", in_base64(arena, signature));
	return !arena->failed || error_no_memory(err);
}

struct cancellation {
	int fd;
	bool has_come;
};

static bool may_go_on(void *context, uint64_t bytes_sent)
{
	(void)bytes_sent;
	struct cancellation *cancellation = context;
	cancellation->has_come = poll(&(struct pollfd){ cancellation->fd, POLLIN, 0 }, 1, 0) > 0;
	return !cancellation->has_come;
}

// A receiver is not trusted to answer briefly, so its body is refused and only its status counts.
void post_message(struct posting *posting, int cancel_fd)
{
	struct arena arena = { 0 };
	struct error err = { 0 };
	struct cancellation cancellation = { .fd = cancel_fd };
	struct http_answer answer = { 0 };
	struct http_call call = {
		.url = posting->url,
		.body = &posting->body,
		.body_type = "application/json",
		.max_seconds = POST_SECONDS,
		.progress = may_go_on,
		.context = &cancellation,
	};
	struct http_client *client = http_client_create(&err);
	if (client && (!posting->secret || sign(posting, &arena, call.headers, &err)))
		http_client_call(client, &call, &answer, &err);
	posting->is_delivered = answer.status / 100 == 2;
	posting->was_interrupted = cancellation.has_come;
	if (answer.status >= 200)
		snprintf(posting->result, sizeof posting->result, "HTTP %ld%s", answer.status,
			 answer.status / 100 == 3 ? ", a redirect, which is not followed" : "");
	else
		snprintf(posting->result, sizeof posting->result, "%.120s", err.message);
	buffer_deinit(&answer.body);
	http_client_destroy(client);
	arena_deinit(&arena);
}
