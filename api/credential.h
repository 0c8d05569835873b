// Finds the token in a request, wherever its client is able to put one.
#pragma once

#include "api/route.h"

struct credential {
	const char *secret; // NULL if there is none; it lives as long as the call
	bool is_exposed;    // it is part of a URL or a DSN, which get logged and shipped
	bool is_session;    // it is a cookie, and not the token itself
};

struct credential find_credential(const struct call *call);
// The one in the usual place, which outranks any other; or NULL.
const char *find_bearer(const struct request *request);

// Whether a parameter of this name carries a token, and so must never be stored.
bool is_key_parameter(const char *name);
