#include "store/blobs/s3/address.h"

#include "base/utf8.h"

#define DNS_LABEL "abcdefghijklmnopqrstuvwxyz0123456789-"
#define WORD DNS_LABEL "ABCDEFGHIJKLMNOPQRSTUVWXYZ_"
#define UNRESERVED WORD ".~"

#define MAX_LABEL_SIZE 63
#define MIN_NAME_SIZE 3
#define MAX_NAME_SIZE 255   // old buckets' names may be longer than a label
#define MAX_PREFIX_SIZE 900 // of the 1024 bytes that a key may have

static bool consists_of(struct bytes text, const char *allowed)
{
	for (size_t i = 0; i < text.size; i++)
		if (!text.data[i] || !strchr(allowed, text.data[i]))
			return false;
	return true;
}

static struct bytes without_last_slashes(struct bytes text)
{
	while (text.size && text.data[text.size - 1] == '/')
		text.size--;
	return text;
}

// Clients, proxies and servers tidy other paths, each in its own way.
static bool is_tidy_path(struct bytes path)
{
	while (path.size) {
		struct bytes segment = bytes_take_until(&path, '/');
		if (segment.size <= 2 && consists_of(segment, "."))
			return false;
	}
	return true;
}

// XML cannot carry anything else, so a listing would not.
static bool is_plain_text(struct bytes text)
{
	while (text.size) {
		uint32_t code = 0;
		size_t size = utf8_decode(text, &code);
		if (!size || code < ' ' || code == 0x7f)
			return false;
		text = bytes_from(text, size);
	}
	return true;
}

bool s3_region_is_sound(const char *region)
{
	struct bytes text = bytes_of_string(region);
	return text.size && text.size <= MAX_LABEL_SIZE && consists_of(text, WORD);
}

static bool is_sound_endpoint(struct bytes endpoint)
{
	if (!bytes_start_with(endpoint, "http://") && !bytes_start_with(endpoint, "https://"))
		return false;
	bytes_take_until(&endpoint, '/');
	struct bytes path = bytes_from(endpoint, 1);
	struct bytes host = bytes_take_until(&path, '/');
	return host.size && consists_of(host, WORD ".:[]") && consists_of(path, UNRESERVED "/") &&
	       is_tidy_path(path);
}

static void locate_at_aws(struct arena *arena, struct s3_address *address)
{
	struct bytes name = bytes_of_string(address->name);
	bool is_in_china = bytes_start_with(bytes_of_string(address->region), "cn-");
	const char *host = arena_printf(arena, "s3.%s.amazonaws.com%s", address->region,
					is_in_china ? ".cn" : "");
	// The certificate's wildcard stands for one label, so a name with a dot cannot be a host's.
	address->is_path_style = name.size > MAX_LABEL_SIZE || !consists_of(name, DNS_LABEL);
	address->base = address->is_path_style
				? arena_printf(arena, "https://%s/%s", host, address->name)
				: arena_printf(arena, "https://%s.%s", address->name, host);
}

// No message quotes what it refuses, as someone may have put a password there.
bool s3_address_parse(struct arena *arena, const char *url, const char *endpoint,
		      const char *region, struct s3_address *address, struct error *err)
{
	struct bytes whole = bytes_of_string(url);
	struct bytes prefix = without_last_slashes(bytes_from(whole, strlen("s3://")));
	struct bytes name = bytes_take_until(&prefix, '/');
	if (!bytes_start_with(whole, "s3://") || name.size < MIN_NAME_SIZE ||
	    name.size > MAX_NAME_SIZE || !consists_of(name, WORD "."))
		return error_set(
			err, ERR_INVALID,
			"write the bucket as s3://BUCKET or s3://BUCKET/PREFIX, where BUCKET "
			"is 3 or more letters, digits, dots and hyphens");
	if (prefix.size > MAX_PREFIX_SIZE || !is_plain_text(prefix) || !is_tidy_path(prefix))
		return error_set(err, ERR_INVALID,
				 "the bucket's prefix must be at most %d bytes of UTF-8, with no "
				 "control character and no part that is empty, \".\" or \"..\"",
				 MAX_PREFIX_SIZE);
	if (!s3_region_is_sound(region))
		return error_set(err, ERR_INVALID,
				 "AWS_REGION or AWS_DEFAULT_REGION must be a name like eu-west-1");
	struct bytes server = without_last_slashes(bytes_of_string(endpoint ?: ""));
	if (endpoint && !is_sound_endpoint(server))
		return error_set(
			err, ERR_INVALID,
			"write the S3 endpoint as https://HOST[:PORT] or http://HOST[:PORT], "
			"with no user, password or query");
	*address = (struct s3_address){
		.name = arena_string(arena, name),
		.prefix =
			prefix.size ? arena_printf(arena, "%s/", arena_string(arena, prefix)) : "",
		.region = arena_string(arena, bytes_of_string(region)),
		.is_path_style = true,
	};
	if (endpoint)
		address->base =
			arena_printf(arena, "%s/%s", arena_string(arena, server), address->name);
	else
		locate_at_aws(arena, address);
	return !arena->failed || error_no_memory(err);
}

static const char *escape_all_but(struct arena *arena, const char *text, const char *kept)
{
	char *escaped = arena_array(arena, strlen(text) + 1, strlen("%00")), *out = escaped;
	if (!escaped)
		return "";
	for (; *text; text++) {
		if (strchr(kept, *text)) {
			*out++ = *text;
			continue;
		}
		*out++ = '%';
		*out++ = "0123456789ABCDEF"[(uint8_t)*text >> 4];
		*out++ = "0123456789ABCDEF"[(uint8_t)*text & 15];
	}
	return escaped;
}

const char *s3_escape(struct arena *arena, const char *text)
{
	return escape_all_but(arena, text, UNRESERVED);
}

const char *s3_url(struct arena *arena, const struct s3_address *address, const char *key,
		   const char *query)
{
	const char *path = address->is_path_style ? "" : "/";
	if (key)
		path = escape_all_but(arena, arena_printf(arena, "/%s%s", address->prefix, key),
				      UNRESERVED "/");
	return arena_printf(arena, "%s%s%s%s", address->base, path, query ? "?" : "", query ?: "");
}
