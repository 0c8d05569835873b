#include "base/http_post.h"

#include "base/http_client.h"
#include "base/library.h"

#include <curl/curl.h>
#include <poll.h>

// clang-format off
#define FUNCTIONS(X) \
	X(slist_append) X(slist_free_all) \
	X(easy_init) X(easy_cleanup) X(easy_setopt) X(easy_perform) X(easy_getinfo) X(easy_strerror)
// clang-format on

struct curl {
#define DECLARE(name) __typeof__(curl_##name) *name;
	FUNCTIONS(DECLARE)
};

static bool load(struct curl *curl, struct error *err)
{
	// Making a client starts the library, which may be done only once.
	struct http_client *client = http_client_create(err);
	bool has_started = client != NULL;
	http_client_destroy(client);
#define WANT(name) { "curl_" #name, &curl->name },
	const struct library_function wanted[] = { FUNCTIONS(WANT) };
	return has_started && library_load("libcurl.so.4", wanted, COUNT_OF(wanted), err);
}

static size_t refuse_body(const char *data, size_t one, size_t size, void *context)
{
	(void)data, (void)one, (void)size, (void)context;
	return 0;
}

static int is_cancelled(void *context, curl_off_t a, curl_off_t b, curl_off_t c, curl_off_t d)
{
	(void)a, (void)b, (void)c, (void)d;
	struct http_post *post = context;
	post->was_cancelled = poll(&(struct pollfd){ post->cancel_fd, POLLIN, 0 }, 1, 0) > 0;
	return post->was_cancelled;
}

static bool perform(const struct curl *curl, CURL *easy, struct http_post *post, struct error *err)
{
	curl->easy_setopt(easy, CURLOPT_URL, post->url);
	curl->easy_setopt(easy, CURLOPT_POSTFIELDSIZE_LARGE, (curl_off_t)post->body.size);
	curl->easy_setopt(easy, CURLOPT_POSTFIELDS, post->body.data);
	curl->easy_setopt(easy, CURLOPT_TIMEOUT, post->max_seconds);
	curl->easy_setopt(easy, CURLOPT_WRITEFUNCTION, refuse_body);
	curl->easy_setopt(easy, CURLOPT_XFERINFOFUNCTION, is_cancelled);
	curl->easy_setopt(easy, CURLOPT_XFERINFODATA, post);
	curl->easy_setopt(easy, CURLOPT_NOPROGRESS, 0L);
	curl->easy_setopt(easy, CURLOPT_NOSIGNAL, 1L);
	curl->easy_setopt(easy, CURLOPT_PROTOCOLS_STR, "http,https");
	curl->easy_setopt(easy, CURLOPT_USERAGENT, "unspool");
	CURLcode code = curl->easy_perform(easy);
	curl->easy_getinfo(easy, CURLINFO_RESPONSE_CODE, &post->status);
	return post->status >= 200 || error_set(err, ERR_IO, "%s", curl->easy_strerror(code));
}

bool http_post(struct http_post *post, struct error *err)
{
	struct curl curl;
	if (!load(&curl, err))
		return false;
	CURL *easy = curl.easy_init();
	struct curl_slist *headers = NULL;
	bool ok = easy != NULL;
	for (const char *const *line = post->headers; ok && *line; line++) {
		struct curl_slist *longer = curl.slist_append(headers, *line);
		headers = longer ?: headers;
		ok = longer != NULL;
	}
	if (ok)
		curl.easy_setopt(easy, CURLOPT_HTTPHEADER, headers);
	ok = ok ? perform(&curl, easy, post, err) : error_no_memory(err);
	curl.easy_cleanup(easy);
	curl.slist_free_all(headers);
	return ok;
}
