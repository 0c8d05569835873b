// Where a bucket is, and the URLs of what it holds. No state.
#pragma once

#include "base/arena.h"
#include "base/error.h"

struct s3_address {
	const char *name;
	const char *prefix; // empty, or ending in a slash
	const char *region;
	const char *base; // the bucket's URL, with no slash at its end
	bool is_path_style;
};

// `endpoint` is NULL for AWS itself. The address lies in the arena.
bool s3_address_parse(struct arena *arena, const char *url, const char *endpoint,
		      const char *region, struct s3_address *address, struct error *err);
bool s3_region_is_sound(const char *region);

// Of an object, or of the bucket if `key` is NULL. The query may be NULL. It is signed as it
// stands, so its names must be in order, each with an = and a value from s3_escape.
const char *s3_url(struct arena *arena, const struct s3_address *address, const char *key,
		   const char *query);
const char *s3_escape(struct arena *arena, const char *text);
