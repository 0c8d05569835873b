// The cookie that carries a session, and the checks that keep other sites' pages from using it.
#pragma once

#include "api/route.h"

// NULL if there is none. It lives as long as the call.
const char *cookie_read(const struct call *call);
// NULL takes it away.
void cookie_write(struct call *call, const char *secret);

// A browser adds the cookie whoever's page is asking. This refuses the call unless the page is one
// of this server's.
bool require_own_page(struct call *call);
