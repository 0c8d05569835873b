#include "api/cookie.h"

#include "api/base_url.h"
#include "base/trim.h"
#include "store/sessions.h"

#include <inttypes.h>
#include <strings.h>

// All ports of a host share their cookies, and two servers there must not sign each other out.
static const char *cookie_name(const struct call *call)
{
	const char *colon = strrchr(request_header(call->request, "Host") ?: "", ':');
	size_t digits = colon ? strspn(colon + 1, "0123456789") : 0;
	bool has_port = digits > 0 && digits <= 5 && !colon[1 + digits];
	return has_port ? arena_printf(call->arena, "unspool-%s", colon + 1) : "unspool";
}

// A proxy that speaks HTTP/2 may pass each cookie on in a header of its own.
const char *cookie_read(const struct call *call)
{
	const struct request *request = call->request;
	for (size_t i = 0; i < request->header_count; i++) {
		if (strcasecmp(request->headers[i].name, "Cookie") != 0)
			continue;
		struct bytes name = bytes_of_string(cookie_name(call));
		for (struct bytes rest = bytes_of_string(request->headers[i].value);
		     rest.size > 0;) {
			struct bytes cookie = bytes_trim(bytes_take_until(&rest, ';'));
			if (bytes_equal(bytes_take_until(&cookie, '='), name))
				return clean_text(call->arena, cookie);
		}
	}
	return NULL;
}

static bool is_tls(const char *url)
{
	return strncasecmp(url, "https://", strlen("https://")) == 0;
}

// With no Path it goes only to /api/v1, under whatever prefix a proxy has added.
void cookie_write(struct call *call, const char *secret)
{
	response_header(call->response, "Set-Cookie",
			"%s=%s; Max-Age=%" PRId64 "; HttpOnly; SameSite=Strict%s",
			cookie_name(call), secret ?: "", secret ? SESSION_SECONDS : 0,
			is_tls(request_header(call->request, "Origin") ?: "") ? "; Secure" : "");
}

static bool is_origin_of(const char *origin, const char *url)
{
	size_t size = strlen(origin);
	return strstr(origin, "://") && strncasecmp(origin, url, size) == 0 &&
	       (url[size] == '\0' || url[size] == '/');
}

// Behind a proxy, the browser knows better than we whether there is TLS. But where we know that
// there is, a page that came without it is not ours.
static bool is_own_origin(const struct call *call, const char *origin)
{
	const char *host = request_header(call->request, "Host") ?: "";
	const char *secure = arena_printf(call->arena, "https://%s", host);
	const char *plain = arena_printf(call->arena, "http://%s", host);
	return is_origin_of(origin, base_url(call)) || strcasecmp(origin, secure) == 0 ||
	       (strcasecmp(origin, plain) == 0 && !is_origin_of(secure, base_url(call)));
}

// SameSite alone would let in every other port of this host, and every sibling of its name.
bool require_own_page(struct call *call)
{
	const char *origin = request_header(call->request, "Origin");
	const char *site = request_header(call->request, "Sec-Fetch-Site") ?: "none";
	bool only_reads = strcmp(call->route->method, "GET") == 0;
	bool is_foreign = strcmp(site, "none") != 0 && strcmp(site, "same-origin") != 0;
	if (!is_foreign && (origin ? is_own_origin(call, origin) : only_reads))
		return true;
	return respond_problem(call->response, 403,
			       "only this server's own pages may sign in and use its cookie, and "
			       "the Origin is '%.200s'; behind a proxy, pass Host on or set "
			       "--public-url. A program sends 'Authorization: Bearer TOKEN'",
			       origin ?: "");
}
