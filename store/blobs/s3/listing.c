// Listings of objects and of unfinished uploads, page by page: see bucket.h.
#include "store/blobs/s3/removal.h"
#include "store/blobs/s3/retries.h"
#include "store/blobs/s3/xml.h"

#define MAX_PAGES (UINT64_C(1) << 24) // of 1,000 entries, as a rule
#define MAX_QUERY_SIZE (16 * KIB)

struct listing {
	struct bucket *bucket;
	struct s3_request request;
	const char *entry_name;
	// The query for the page after this one, or for the first if there is none. NULL if the
	// page does not say how to go on.
	const char *(*make_query)(struct listing *listing, const struct bytes *page);
	bool (*take_entry)(struct listing *listing, struct bytes entry, struct error *err);

	const char *prefix; // relative to the bucket's own
	bool (*visit)(void *context, const char *key, uint64_t size, struct error *err);
	void *context;
	struct arena arena; // lasts for a page
};

static const struct s3_request LIST_OBJECTS = {
	.method = "GET",
	.permission = "s3:ListBucket",
	.root = "ListBucketResult",
};

static bool fail_as_senseless(const struct listing *listing, const char *why, struct error *err)
{
	if (listing->arena.failed)
		return error_no_memory(err);
	return s3_fail(listing->bucket, &listing->request, err,
		       "the listing %s; check that the endpoint is an S3 server", why);
}

static const char *escaped_prefix(struct listing *listing)
{
	const char *own = listing->bucket->settings.address.prefix;
	return s3_escape(&listing->arena,
			 arena_printf(&listing->arena, "%s%s", own, listing->prefix));
}

static const char *escaped_field(struct listing *listing, struct bytes page, const char *name)
{
	const char *text = s3_xml_text(&listing->arena, page, name);
	return text && *text ? s3_escape(&listing->arena, text) : NULL;
}

// NULL for one that was not asked for, or that no C string can hold. Neither is the program's.
static const char *relative_key(struct listing *listing, struct bytes entry)
{
	const char *own = listing->bucket->settings.address.prefix;
	const char *key = s3_xml_text(&listing->arena, entry, "Key");
	if (!key || !bytes_start_with(bytes_of_string(key), own))
		return NULL;
	key += strlen(own);
	return bytes_start_with(bytes_of_string(key), listing->prefix) ? key : NULL;
}

// Leaves `query` empty after the last page.
static bool take_page(struct listing *listing, struct bytes page, struct buffer *query,
		      struct error *err)
{
	query->size = 0;
	for (struct bytes rest = page, entry; s3_xml_next(&rest, listing->entry_name, &entry);)
		if (!listing->take_entry(listing, entry, err))
			return false;
	const char *is_truncated = s3_xml_text(&listing->arena, page, "IsTruncated") ?: "";
	if (strcmp(is_truncated, "false") == 0)
		return true;
	const char *next =
		strcmp(is_truncated, "true") ? NULL : listing->make_query(listing, &page);
	if (!next || strlen(next) > MAX_QUERY_SIZE)
		return fail_as_senseless(listing, "neither ends nor says how to go on", err);
	buffer_text(query, next);
	return true;
}

static bool take_pages(struct listing *listing, struct error *err)
{
	// Pages that lead in a circle come back to the landmark, which moves ever more seldom.
	struct buffer query = { 0 }, landmark = { 0 };
	struct s3_reply reply = { 0 };
	buffer_text(&query, listing->make_query(listing, NULL));
	bool ok = true;
	for (uint64_t number = 1; ok; number++) {
		listing->request.query = buffer_string(&query);
		if (listing->arena.failed || query.failed || landmark.failed)
			ok = error_no_memory(err);
		else if (!query.size)
			break;
		else if (number > MAX_PAGES ||
			 strcmp(listing->request.query, buffer_string(&landmark)) == 0)
			ok = fail_as_senseless(listing, "never ends", err);
		if ((number & (number - 1)) == 0) {
			landmark.size = 0;
			buffer_append(&landmark, query.data, query.size);
		}
		arena_reset(&listing->arena);
		ok = ok && s3_send(listing->bucket, &listing->request, &reply, err) &&
		     take_page(listing, reply.document, &query, err);
	}
	s3_reply_deinit(&reply);
	buffer_deinit(&landmark);
	buffer_deinit(&query);
	arena_deinit(&listing->arena);
	return ok;
}

static const char *query_objects(struct listing *listing, const struct bytes *page)
{
	const char *first =
		arena_printf(&listing->arena, "list-type=2&prefix=%s", escaped_prefix(listing));
	if (!page)
		return first;
	const char *token = escaped_field(listing, *page, "NextContinuationToken");
	return token ? arena_printf(&listing->arena, "continuation-token=%s&%s", token, first)
		     : NULL;
}

static bool visit_object(struct listing *listing, struct bytes entry, struct error *err)
{
	const char *key = relative_key(listing, entry);
	const char *digits = s3_xml_text(&listing->arena, entry, "Size") ?: "";
	uint64_t size = 0;
	if (listing->arena.failed || !s3_parse_number(bytes_of_string(digits), &size))
		return fail_as_senseless(listing, "has an object with no size", err);
	return !key || listing->visit(listing->context, key, size, err);
}

bool bucket_list(struct bucket *bucket, const char *prefix,
		 bool (*visit)(void *context, const char *key, uint64_t size, struct error *err),
		 void *context, struct error *err)
{
	struct listing listing = {
		.bucket = bucket,
		.request = LIST_OBJECTS,
		.entry_name = "Contents",
		.make_query = query_objects,
		.take_entry = visit_object,
		.prefix = prefix,
		.visit = visit,
		.context = context,
	};
	return take_pages(&listing, err);
}

// Unlike a HEAD, this is told why it is refused, and suits a policy that allows only the prefix.
bool bucket_probe(struct bucket *bucket, struct error *err)
{
	struct arena arena = { 0 };
	struct s3_request request = LIST_OBJECTS;
	request.pace = S3_BRIEF;
	request.query = arena_printf(&arena, "list-type=2&max-keys=1&prefix=%s",
				     s3_escape(&arena, bucket->settings.address.prefix));
	struct s3_reply reply = { 0 };
	bool ok = (!arena.failed || error_no_memory(err)) && s3_send(bucket, &request, &reply, err);
	bucket->failed_probes = ok ? 0 : bucket->failed_probes + 1;
	s3_reply_deinit(&reply);
	arena_deinit(&arena);
	return ok;
}

static const char *query_uploads(struct listing *listing, const struct bytes *page)
{
	const char *prefix = escaped_prefix(listing);
	if (!page)
		return arena_printf(&listing->arena, "prefix=%s&uploads=", prefix);
	// Some servers go by the upload alone.
	const char *key = escaped_field(listing, *page, "NextKeyMarker");
	const char *id = escaped_field(listing, *page, "NextUploadIdMarker");
	if (!key && !id)
		return NULL;
	return arena_printf(&listing->arena,
			    "key-marker=%s&prefix=%s&upload-id-marker=%s&uploads=", key ?: "",
			    prefix, id ?: "");
}

static bool abort_upload(struct listing *listing, struct bytes entry, struct error *err)
{
	const char *key = relative_key(listing, entry);
	const char *id = s3_xml_text(&listing->arena, entry, "UploadId");
	if (listing->arena.failed || !id || !*id || strlen(id) > S3_MAX_UPLOAD_ID_SIZE)
		return fail_as_senseless(listing, "has an upload with no ID", err);
	return !key || strcmp(key, listing->prefix) != 0 ||
	       s3_abort_upload(listing->bucket, key, id, S3_USUAL, err);
}

bool bucket_abort_uploads(struct bucket *bucket, const char *key, struct error *err)
{
	struct listing listing = {
		.bucket = bucket,
		.request = { .method = "GET",
			     .permission = "s3:ListBucketMultipartUploads",
			     .root = "ListMultipartUploadsResult" },
		.entry_name = "Upload",
		.make_query = query_uploads,
		.take_entry = abort_upload,
		.prefix = key,
	};
	return take_pages(&listing, err);
}
