#include "api/route.h"

#include "store/tokens.h"

#include <arpa/inet.h>
#include <strings.h>

#define EVERYTHING (~0u)

static const struct role {
	const char *name;
	permissions granted;
	bool may_be_in_url; // where proxies log it
} roles[] = {
	{ "submit", MAY_SUBMIT, true },
	{ "symbols", MAY_UPLOAD_SYMBOLS | MAY_LIST_SYMBOLS, true },
	{ "read", MAY_READ | MAY_LIST_SYMBOLS, false },
	{ "triage", MAY_READ | MAY_LIST_SYMBOLS, false },
	{ "admin", EVERYTHING, false },
};

static const struct role *find_role(const char *name)
{
	for (size_t i = 0; name && i < COUNT_OF(roles); i++)
		if (strcmp(roles[i].name, name) == 0)
			return &roles[i];
	return NULL;
}

// Takes HOST or HOST:PORT.
static bool is_loopback(struct arena *arena, const char *authority)
{
	bool bracketed = *authority == '[';
	const char *start = authority + bracketed;
	const char *host =
		arena_printf(arena, "%.*s", (int)strcspn(start, bracketed ? "]" : ":"), start);
	struct in_addr v4;
	struct in6_addr v6;
	return strcasecmp(host, "localhost") == 0 ||
	       (inet_pton(AF_INET, host, &v4) == 1 && ntohl(v4.s_addr) >> 24 == IN_LOOPBACKNET) ||
	       (inet_pton(AF_INET6, host, &v6) == 1 && IN6_IS_ADDR_LOOPBACK(&v6));
}

// Without tokens, any web page could post here, or read by pointing its own name at loopback.
static bool admit_locals(struct call *call)
{
	const char *host = request_header(call->request, "Host") ?: "localhost";
	const char *origin = request_header(call->request, "Origin");
	if (!is_loopback(call->arena, host))
		return respond_problem(call->response, 403,
				       "with --no-auth the Host must be localhost or a loopback "
				       "address, not '%.200s'",
				       host);
	if (origin && strcasecmp(origin, arena_printf(call->arena, "http://%s", host)) != 0)
		return respond_problem(call->response, 403,
				       "with --no-auth only this server's own pages may call it, "
				       "not those of the Origin '%.200s'",
				       origin);
	call->granted = EVERYTHING;
	return true;
}

static const char *bearer_token(const struct request *request)
{
	const char *value = request_header(request, "Authorization");
	if (!value || strncasecmp(value, "Bearer ", 7) != 0)
		return NULL;
	return value + 7 + strspn(value + 7, " ");
}

static bool ask_for_token(struct call *call, const char *cause)
{
	response_header(call->response, "WWW-Authenticate", "Bearer");
	return respond_problem(
		call->response, 401,
		"%s; send 'Authorization: Bearer TOKEN' with the token in the "
		"server's " ADMIN_TOKEN_FILE " file%s",
		cause,
		call->route->needs == MAY_SUBMIT ? ", or start the server with --open-submit" : "");
}

bool authorize(struct call *call)
{
	const struct api *api = call->request->api;
	if (api->no_auth)
		return admit_locals(call);

	const char *bearer = bearer_token(call->request);
	const char *secret = bearer ?: target_parameter(&call->target, KEY_PARAMETER);
	struct token token = { 0 };
	struct error err;
	if (secret && !token_find(call->store, secret, call->arena, &token, &err))
		return respond_error(call->response, &err);
	const struct role *role = find_role(token.role);
	bool misplaced = role && !bearer && !role->may_be_in_url;

	// An open route ignores a bad token: a reporter that is refused does not try again.
	call->granted = MAY_ANYONE | (api->open_submit ? MAY_SUBMIT : 0) |
			(role && !misplaced ? role->granted : 0);
	if (call->granted & call->route->needs)
		return true;
	if (misplaced)
		return ask_for_token(call, "only submit and symbols tokens may be part of a URL");
	if (!role)
		return ask_for_token(call,
				     secret ? "the token is not known" : "this needs a token");
	return respond_problem(
		call->response, 403,
		"the token '%s' has the role %s, which does not allow this; use another",
		token.name, role->name);
}
