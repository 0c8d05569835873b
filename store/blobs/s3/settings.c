#include "store/blobs/s3/settings.h"

#include <stdlib.h>
#include <unistd.h>

#define DEFAULT_REGION "us-east-1"

// An empty one counts as unset, since that is what templates of containers leave.
static const char *variable(struct arena *arena, const char *name)
{
	const char *value = getenv(name);
	return value && *value ? arena_string(arena, bytes_of_string(value)) : NULL;
}

static bool read_credential(struct arena *arena, const char *name, const char **value,
			    struct error *err)
{
	*value = variable(arena, name);
	for (const char *next = *value ?: ""; *next; next++)
		if ((uint8_t)*next < ' ')
			return error_set(err, ERR_INVALID,
					 "%s holds a line break or another control character: "
					 "remove it",
					 name);
	return true;
}

bool s3_settings_read(struct arena *arena, const char *url, const char *endpoint,
		      struct s3_settings *settings, struct error *err)
{
	endpoint = endpoint ?: variable(arena, "AWS_ENDPOINT_URL_S3");
	endpoint = endpoint ?: variable(arena, "AWS_ENDPOINT_URL");
	const char *region = variable(arena, "AWS_REGION") ?: variable(arena, "AWS_DEFAULT_REGION");
	settings->ca_bundle = variable(arena, "AWS_CA_BUNDLE");
	if (arena->failed)
		return error_no_memory(err);
	if (!s3_address_parse(arena, url, endpoint, region ?: DEFAULT_REGION, &settings->address,
			      err) ||
	    !read_credential(arena, "AWS_ACCESS_KEY_ID", &settings->key_id, err) ||
	    !read_credential(arena, "AWS_SECRET_ACCESS_KEY", &settings->secret, err) ||
	    !read_credential(arena, "AWS_SESSION_TOKEN", &settings->session_token, err))
		return false;
	if (!settings->key_id || !settings->secret)
		return error_set(err, ERR_INVALID,
				 "s3://%s needs credentials: set both AWS_ACCESS_KEY_ID and "
				 "AWS_SECRET_ACCESS_KEY. Profiles and instance roles are not read",
				 settings->address.name);
	if (settings->ca_bundle && access(settings->ca_bundle, R_OK) != 0) {
		error_from_errno(err, "cannot read %s, which AWS_CA_BUNDLE names",
				 settings->ca_bundle);
		err->code = ERR_INVALID;
		return false;
	}
	return !arena->failed || error_no_memory(err);
}
