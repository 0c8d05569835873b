// What the AWS_* variables of the environment say. Nothing else is consulted: no file of profiles,
// and no metadata service.
#pragma once

#include "store/blobs/s3/address.h"

struct s3_settings {
	struct s3_address address;
	const char *key_id, *secret;
	const char *session_token, *ca_bundle; // or NULL
};

// The settings lie in the arena. An `endpoint` that is not NULL overrides the environment's.
bool s3_settings_read(struct arena *arena, const char *url, const char *endpoint,
		      struct s3_settings *settings, struct error *err);
