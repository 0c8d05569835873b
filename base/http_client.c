#include "base/http_client.h"

#include "base/library.h"
#include "base/shortage.h"

#include <curl/curl.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/stat.h>

#define LIBRARY "libcurl.so.4"
#define CONNECT_SECONDS 30L
#define SILENCE_SECONDS 1800L // a server may think for long about a large upload
#define MAX_REDIRECTS 5L

// clang-format off
#define FUNCTIONS(X) \
	X(global_init_mem) X(free) X(slist_append) X(slist_free_all) \
	X(easy_init) X(easy_cleanup) X(easy_reset) X(easy_setopt) X(easy_perform) \
	X(easy_getinfo) X(easy_escape) X(easy_strerror) \
	X(mime_init) X(mime_free) X(mime_addpart) X(mime_name) X(mime_data) X(mime_filedata) \
	X(mime_filename)
// clang-format on

// Written by load_library, until that has worked.
static struct {
#define DECLARE(name) __typeof__(curl_##name) *name;
	FUNCTIONS(DECLARE)
	bool is_loaded;
} curl;

struct http_client {
	CURL *easy;
	char reason[CURL_ERROR_SIZE];
};

// What one call holds until it ends.
struct transfer {
	CURL *easy;
	const struct http_call *call;
	struct buffer *reply;
	uint64_t received;
	uint64_t source_offset;
	bool is_unwanted;     // the body was cut off on purpose
	struct error failure; // why else it was
	struct curl_slist *headers;
	curl_mime *form;
	FILE *body;
};

static void *watched_realloc(void *memory, size_t size)
{
	return shortage_watch(realloc(memory, size ?: 1));
}

static void *watched_calloc(size_t count, size_t size)
{
	return shortage_watch(calloc(count, size));
}

static char *watched_strdup(const char *text)
{
	return shortage_watch(strdup(text));
}

// An option that libcurl had no memory to copy would otherwise just be left out.
static bool load_library(struct error *err)
{
#define WANT(name) { "curl_" #name, &curl.name },
	const struct library_function wanted[] = { FUNCTIONS(WANT) };
	return library_load(LIBRARY, wanted, COUNT_OF(wanted), err) &&
	       (curl.global_init_mem(CURL_GLOBAL_DEFAULT, shortage_malloc, free, watched_realloc,
				     watched_strdup, watched_calloc) == CURLE_OK ||
		error_set(err, ERR_UNSUPPORTED, "libcurl cannot start"));
}

struct http_client *http_client_create(struct error *err)
{
	static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
	pthread_mutex_lock(&lock);
	bool is_loaded = curl.is_loaded = curl.is_loaded || load_library(err);
	pthread_mutex_unlock(&lock);
	if (!is_loaded)
		return NULL;
	struct http_client *client = shortage_watch(calloc(1, sizeof *client));
	if (client && (client->easy = curl.easy_init()))
		return client;
	free(client);
	error_no_memory(err);
	return NULL;
}

void http_client_destroy(struct http_client *client)
{
	if (client)
		curl.easy_cleanup(client->easy);
	free(client);
}

const char *http_client_escape(struct http_client *client, struct arena *arena, const char *text)
{
	char *escaped = curl.easy_escape(client->easy, text, 0);
	const char *copy = arena_string(arena, bytes_of_string(escaped ?: ""));
	curl.free(escaped);
	return copy;
}

static size_t take_reply(char *data, size_t one, size_t size, void *context)
{
	struct transfer *transfer = context;
	const struct http_call *call = transfer->call;
	struct error *failure = &transfer->failure;
	long status = 0;
	curl.easy_getinfo(transfer->easy, CURLINFO_RESPONSE_CODE, &status);
	bool is_sunk = call->sink && (status == 200 || call->sinks_every_body);
	transfer->is_unwanted = call->sink && !is_sunk && !call->is_direct;
	transfer->received += size;
	if (transfer->is_unwanted)
		return 0;
	if (transfer->received > call->max_reply_size)
		return error_set(failure, ERR_LIMIT, "the reply is longer than %zu bytes",
				 call->max_reply_size);
	if (is_sunk)
		return call->sink(call->context, (struct bytes){ (uint8_t *)data, size }, failure)
			       ? one * size
			       : 0;
	buffer_append(transfer->reply, data, size);
	return transfer->reply->failed ? error_no_memory(failure) : one * size;
}

static size_t tell_header(char *line, size_t one, size_t size, void *context)
{
	struct transfer *transfer = context;
	const struct http_call *call = transfer->call;
	long status = 0;
	curl.easy_getinfo(transfer->easy, CURLINFO_RESPONSE_CODE, &status);
	call->take_header(call->context, status, (struct bytes){ (uint8_t *)line, size });
	return one * size;
}

static int tell_progress(void *context, curl_off_t to_receive, curl_off_t received,
			 curl_off_t to_send, curl_off_t sent)
{
	(void)to_receive, (void)received, (void)to_send;
	const struct http_call *call = ((struct transfer *)context)->call;
	return call->progress && !call->progress(call->context, (uint64_t)sent);
}

static bool add_header(struct transfer *transfer, const char *line, struct error *err)
{
	if (strpbrk(line, "\r\n"))
		return error_set(err, ERR_INVALID, "a header cannot hold a line break");
	struct curl_slist *longer = *line ? curl.slist_append(transfer->headers, line) : NULL;
	transfer->headers = longer ?: transfer->headers;
	return longer || error_no_memory(err);
}

static bool add_joined(struct transfer *transfer, const char *start, const char *value,
		       struct error *err)
{
	struct buffer line = { 0 };
	buffer_printf(&line, "%s%s", start, value);
	bool ok = add_header(transfer, buffer_string(&line), err);
	buffer_deinit(&line);
	return ok;
}

static bool add_type(struct transfer *transfer, struct error *err)
{
	return add_joined(transfer,
			  "Content-Type: ", transfer->call->body_type ?: "application/octet-stream",
			  err);
}

static bool add_bytes(CURL *easy, struct transfer *transfer, struct error *err)
{
	const struct bytes *body = transfer->call->body;
	curl.easy_setopt(easy, CURLOPT_POSTFIELDSIZE_LARGE, (curl_off_t)body->size);
	curl.easy_setopt(easy, CURLOPT_POSTFIELDS, (const char *)body->data ?: "");
	return add_type(transfer, err);
}

static bool add_file(CURL *easy, struct transfer *transfer, struct error *err)
{
	transfer->body = fopen(transfer->call->body_path, "rbe");
	struct stat status;
	if (!transfer->body || fstat(fileno(transfer->body), &status) != 0) {
		error_from_errno(err, "cannot open the file");
		err->code = ERR_IO; // ERR_NOT_FOUND would speak of the server
		return false;
	}
	curl_off_t size = S_ISREG(status.st_mode) ? status.st_size : -1;
	curl.easy_setopt(easy, CURLOPT_POST, 1L);
	curl.easy_setopt(easy, CURLOPT_READDATA, transfer->body);
	curl.easy_setopt(easy, CURLOPT_POSTFIELDSIZE_LARGE, size);
	return add_type(transfer, err);
}

static size_t read_source(char *out, size_t one, size_t room, void *context)
{
	struct transfer *transfer = context;
	const struct http_source *source = transfer->call->source;
	size_t size = min_u64(one * room, source->size - transfer->source_offset);
	if (!source->read(source->context, transfer->source_offset, out, size, &transfer->failure))
		return CURL_READFUNC_ABORT;
	transfer->source_offset += size;
	return size;
}

// libcurl starts again when it finds that a kept connection has been closed.
static int seek_source(void *context, curl_off_t offset, int origin)
{
	struct transfer *transfer = context;
	if (origin != SEEK_SET || (uint64_t)offset > transfer->call->source->size)
		return CURL_SEEKFUNC_FAIL;
	transfer->source_offset = (uint64_t)offset;
	return CURL_SEEKFUNC_OK;
}

static bool add_source(CURL *easy, struct transfer *transfer, struct error *err)
{
	curl.easy_setopt(easy, CURLOPT_POST, 1L);
	curl.easy_setopt(easy, CURLOPT_READFUNCTION, read_source);
	curl.easy_setopt(easy, CURLOPT_READDATA, transfer);
	curl.easy_setopt(easy, CURLOPT_SEEKFUNCTION, seek_source);
	curl.easy_setopt(easy, CURLOPT_SEEKDATA, transfer);
	curl.easy_setopt(easy, CURLOPT_POSTFIELDSIZE_LARGE,
			 (curl_off_t)transfer->call->source->size);
	return add_type(transfer, err);
}

static bool add_form(CURL *easy, struct transfer *transfer, struct error *err)
{
	transfer->form = curl.mime_init(easy);
	for (size_t i = 0; i < transfer->call->form_size; i++) {
		const struct http_form_part *wanted = &transfer->call->form[i];
		curl_mimepart *part = curl.mime_addpart(transfer->form);
		CURLcode code = curl.mime_name(part, wanted->name);
		if (code == CURLE_OK)
			code = wanted->text
				       ? curl.mime_data(part, wanted->text, CURL_ZERO_TERMINATED)
				       : curl.mime_filedata(part, wanted->path);
		if (code == CURLE_OK && wanted->filename)
			code = curl.mime_filename(part, wanted->filename);
		if (code == CURLE_READ_ERROR)
			return error_set(err, ERR_IO, "cannot read %s", wanted->path);
		if (code != CURLE_OK)
			return error_no_memory(err);
	}
	curl.easy_setopt(easy, CURLOPT_MIMEPOST, transfer->form);
	return true;
}

static enum error_code classify(CURLcode code)
{
	switch (code) {
	case CURLE_UNSUPPORTED_PROTOCOL:
	case CURLE_URL_MALFORMAT:
	case CURLE_SSL_CONNECT_ERROR:
	case CURLE_PEER_FAILED_VERIFICATION:
		return ERR_UNSUPPORTED;
	case CURLE_COULDNT_RESOLVE_PROXY:
	case CURLE_COULDNT_RESOLVE_HOST:
	case CURLE_COULDNT_CONNECT:
		return ERR_NOT_FOUND;
	default:
		return ERR_IO;
	}
}

static bool perform(struct http_client *client, struct transfer *transfer, struct error *err)
{
	CURL *easy = client->easy;
	const struct http_call *call = transfer->call;
	long stall = call->stall_seconds ?: SILENCE_SECONDS;
	curl.easy_setopt(easy, CURLOPT_URL, call->url);
	curl.easy_setopt(easy, CURLOPT_CUSTOMREQUEST, call->method);
	if (call->sink && !call->is_direct) {
		curl.easy_setopt(easy, CURLOPT_FOLLOWLOCATION, 1L);
		curl.easy_setopt(easy, CURLOPT_MAXREDIRS, MAX_REDIRECTS);
		curl.easy_setopt(easy, CURLOPT_ACCEPT_ENCODING, "");
	}
	if (call->signer) {
		curl.easy_setopt(easy, CURLOPT_AWS_SIGV4, call->signer->scope);
		curl.easy_setopt(easy, CURLOPT_USERNAME, call->signer->key_id);
		curl.easy_setopt(easy, CURLOPT_PASSWORD, call->signer->secret);
	}
	if (call->ca_bundle) {
		curl.easy_setopt(easy, CURLOPT_CAINFO, call->ca_bundle);
		curl.easy_setopt(easy, CURLOPT_CAPATH, NULL);
	}
	if (call->take_header) {
		curl.easy_setopt(easy, CURLOPT_HEADERFUNCTION, tell_header);
		curl.easy_setopt(easy, CURLOPT_HEADERDATA, transfer);
	}
	curl.easy_setopt(easy, CURLOPT_PROTOCOLS_STR, "http,https");
	curl.easy_setopt(easy, CURLOPT_USERAGENT, "unspool");
	curl.easy_setopt(easy, CURLOPT_HTTPHEADER, transfer->headers);
	curl.easy_setopt(easy, CURLOPT_NOSIGNAL, 1L);
	curl.easy_setopt(easy, CURLOPT_TCP_KEEPALIVE, 1L);
	curl.easy_setopt(easy, CURLOPT_CONNECTTIMEOUT,
			 stall < CONNECT_SECONDS ? stall : CONNECT_SECONDS);
	curl.easy_setopt(easy, CURLOPT_LOW_SPEED_LIMIT, 1L);
	curl.easy_setopt(easy, CURLOPT_LOW_SPEED_TIME, stall);
	curl.easy_setopt(easy, CURLOPT_TIMEOUT, call->max_seconds);
	curl.easy_setopt(easy, CURLOPT_NOPROGRESS, 0L);
	curl.easy_setopt(easy, CURLOPT_XFERINFOFUNCTION, tell_progress);
	curl.easy_setopt(easy, CURLOPT_XFERINFODATA, transfer);
	curl.easy_setopt(easy, CURLOPT_WRITEFUNCTION, take_reply);
	curl.easy_setopt(easy, CURLOPT_WRITEDATA, transfer);
	curl.easy_setopt(easy, CURLOPT_ERRORBUFFER, client->reason);
	if (shortage_in_thread())
		return error_no_memory(err);
	CURLcode code = curl.easy_perform(easy);
	if (transfer->failure.code) {
		*err = transfer->failure;
		return false;
	}
	return code == CURLE_OK || transfer->is_unwanted ||
	       error_set(err, classify(code), "%s",
			 *client->reason ? client->reason : curl.easy_strerror(code));
}

bool http_client_call(struct http_client *client, const struct http_call *call,
		      struct http_answer *answer, struct error *err)
{
	*answer = (struct http_answer){ 0 };
	struct transfer transfer = { .easy = client->easy, .call = call, .reply = &answer->body };
	bool ok = !call->token || add_joined(&transfer, "Authorization: Bearer ", call->token, err);
	for (size_t i = 0; ok && i < COUNT_OF(call->headers); i++)
		ok = !call->headers[i] || add_header(&transfer, call->headers[i], err);
	ok = ok && (!call->body || add_bytes(client->easy, &transfer, err)) &&
	     (!call->body_path || add_file(client->easy, &transfer, err)) &&
	     (!call->source || add_source(client->easy, &transfer, err)) &&
	     (!call->form || add_form(client->easy, &transfer, err)) &&
	     perform(client, &transfer, err);
	curl.easy_getinfo(client->easy, CURLINFO_RESPONSE_CODE, &answer->status);
	curl_off_t retry_after = 0;
	curl.easy_getinfo(client->easy, CURLINFO_RETRY_AFTER, &retry_after);
	answer->retry_after = (long)retry_after;
	curl.easy_reset(client->easy);
	curl.slist_free_all(transfer.headers);
	curl.mime_free(transfer.form);
	if (transfer.body)
		fclose(transfer.body);
	return ok;
}
