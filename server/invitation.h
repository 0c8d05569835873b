// Hands the operator the link that signs in to a new server's web UI. It is a secret, so only a
// terminal is shown it. Otherwise it goes into a file, and the log says which. For the main thread.
#pragma once

#include "api/api.h"

// The endpoint is HOST:PORT. Without an invitation, this only removes the file of an earlier one.
void invitation_offer(const struct api *api, const char *endpoint, const char *invitation);
