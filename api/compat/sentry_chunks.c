// sentry-cli's chunks: the rules for cutting files up, and the forms that bring the pieces.
#include "api/compat/sentry_chunks.h"

#include "api/base_url.h"
#include "api/compat/compat.h"
#include "api/multipart.h"
#include "store/staging.h"

#include <ctype.h>

#define MAX_CHUNKS 16 // in a request, which has a file open for each
#define MAX_REQUEST_SIZE (32 * MIB)
#define FORM_ALLOWANCE MIB // for the parts' heads, and what gzip adds to random bytes
#define CONCURRENCY 4

const char *read_sha1(struct arena *arena, struct bytes text)
{
	char hex[2 * SHA1_SIZE];
	if (text.size != sizeof hex)
		return NULL;
	for (size_t i = 0; i < sizeof hex; i++) {
		if (!isxdigit(text.data[i]))
			return NULL;
		hex[i] = (char)tolower(text.data[i]);
	}
	return arena_string(arena, (struct bytes){ (const uint8_t *)hex, sizeof hex });
}

// What `sentry-cli info` asks, to try a URL and a token out.
void get_sentry_scopes(struct call *call)
{
	struct json_writer w = respond_json(call->response, 200);
	jw_object(&w, NULL);
	jw_raw(&w, "auth", bytes_of_string("{\"scopes\":[\"project:write\"]}"));
	jw_end_object(&w);
}

void get_chunk_rules(struct call *call)
{
	struct json_writer w = respond_json(call->response, 200);
	jw_object(&w, NULL);
	// There are no organisations here, so any name will do.
	jw_string(&w, "url",
		  arena_printf(call->arena, "%s/api/0/organizations/unspool/chunk-upload/",
			       base_url(call)));
	jw_uint(&w, "chunkSize", CHUNK_SIZE);
	jw_uint(&w, "chunksPerRequest", MAX_CHUNKS);
	jw_uint(&w, "maxRequestSize", MAX_REQUEST_SIZE);
	jw_uint(&w, "maxFileSize", call->store->settings.max_symbol_size);
	jw_uint(&w, "concurrency", CONCURRENCY);
	jw_string(&w, "hashAlgorithm", "sha1");
	jw_raw(&w, "compression", bytes_of_string("[\"gzip\"]"));
	// Version 2 sends only what is listed here.
	jw_raw(&w, "accept", bytes_of_string("[\"debug_files\",\"pdbs\"]"));
	jw_end_object(&w);
}

struct chunk_form {
	struct call *call;
	struct multipart parser;
	struct staged_file files[MAX_CHUNKS];
	struct spool spools[MAX_CHUNKS];
	size_t count;
	uint64_t size; // of them all, inflated

	// Of the last chunk, until it ends.
	bool is_in_chunk;
	struct body part;
	struct hasher hasher;
};

static const struct size_limit request_limit = { .size = MAX_REQUEST_SIZE,
						 .what = "a request's chunks" };

static bool take_inflated(void *context, struct bytes piece, struct error *err)
{
	struct chunk_form *form = context;
	form->size += piece.size;
	hasher_add(&form->hasher, piece);
	return size_limit_check(&request_limit, form->size, err) &&
	       spool_write(&form->spools[form->count - 1], piece, err);
}

static bool end_chunk(struct chunk_form *form, struct error *err)
{
	if (!form->is_in_chunk)
		return true;
	form->is_in_chunk = false;
	const struct staged_file *file = &form->files[form->count - 1];
	struct digest sha1;
	if (!body_end(&form->part, err) || !hasher_finish(&form->hasher, &sha1, err))
		return false;
	body_deinit(&form->part);
	if (strcmp(sha1.hex, file->name) != 0)
		return error_set(err, ERR_INVALID,
				 "the chunk called %s has the SHA-1 %s; send it again", file->name,
				 sha1.hex);
	return spool_finish(file->spool, err);
}

static bool begin_part(void *context, struct bytes name, const struct bytes *filename,
		       struct error *err)
{
	struct chunk_form *form = context;
	if (!end_chunk(form, err))
		return false;
	bool is_gzip = bytes_equal(name, bytes_of_string("file_gzip"));
	const char *sha1 = filename ? read_sha1(form->call->arena, *filename) : NULL;
	if (!sha1 || !(is_gzip || bytes_equal(name, bytes_of_string("file"))))
		return error_set(
			err, ERR_INVALID,
			"each part must be called file or file_gzip, and have for a filename "
			"the SHA-1 of its chunk before compression");
	if (form->count == MAX_CHUNKS)
		return error_set(err, ERR_LIMIT, "a request may have at most %d chunks",
				 MAX_CHUNKS);
	struct spool *spool = &form->spools[form->count];
	*spool = spool_in(&form->call->store->folder, 0);
	form->files[form->count++] = (struct staged_file){ .name = sha1, .spool = spool };
	form->is_in_chunk = true;
	form->hasher = (struct hasher){ .is_sha1 = true };
	form->part = (struct body){ .sink = take_inflated,
				    .context = form,
				    .limit = { .size = CHUNK_SIZE, .what = "a chunk" } };
	return body_begin(&form->part, is_gzip ? "gzip" : NULL, 0, err);
}

// However far a piece inflates, the limit on the request bounds the time that it takes.
static bool take_content(void *context, struct bytes piece, struct error *err)
{
	struct chunk_form *form = context;
	while (form->is_in_chunk && (piece.size > 0 || form->part.has_more))
		if (!body_feed(&form->part, &piece, err))
			return false;
	form->call->other_memory = body_overhead(&form->part);
	return true;
}

static bool feed_form(void *parser, struct bytes piece, struct error *err)
{
	return multipart_feed(parser, piece, err);
}

static void release_form(void *context)
{
	struct chunk_form *form = context;
	multipart_deinit(&form->parser);
	body_deinit(&form->part);
	hasher_deinit(&form->hasher);
	for (size_t i = 0; i < form->count; i++)
		spool_deinit(&form->spools[i]);
}

void prepare_chunks(struct call *call)
{
	const char *type = request_header(call->request, "Content-Type");
	if (!is_multipart(type)) {
		respond_problem(call->response, 415,
				"this route takes a form, with a part called file or file_gzip for "
				"each chunk");
		return;
	}
	struct chunk_form *form = call_make_state(call, sizeof *form, release_form);
	if (!form)
		return;
	form->call = call;
	call->body = (struct body){ .sink = feed_form,
				    .context = &form->parser,
				    .limit = request_limit };
	call->body.limit.allowance = FORM_ALLOWANCE;
	struct multipart_handler handler = { begin_part, take_content, form };
	struct error err;
	if (!multipart_init(&form->parser, type, handler, &err))
		respond_error(call->response, &err);
}

static bool finish_form(struct chunk_form *form, struct error *err)
{
	if (!multipart_finish(&form->parser, err))
		return false;
	if (form->parser.damage)
		return error_set(err, ERR_INVALID, "%s; send it again", form->parser.damage);
	return end_chunk(form, err);
}

void post_chunks(struct call *call)
{
	struct chunk_form *form = call->state;
	const char *sender = call->access.token.name ?: "";
	struct error err;
	if (finish_form(form, &err) &&
	    staging_put(call->store, sender, form->files, form->count, &err))
		buffer_text(respond_json(call->response, 200).out, "{}");
	else
		respond_error(call->response, &err);
}
