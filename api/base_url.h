// Where clients reach this server, for the replies that must spell out a URL.
#pragma once

#include "api/route.h"

// --public-url; or else what the request was addressed to, which misleads nobody but its sender.
// It has no slash at its end, holds nothing that JSON or a header would have to escape, and lives
// as long as the call.
const char *base_url(const struct call *call);
