#include "api/cookie.h"
#include "api/credential.h"
#include "store/admin_token.h"
#include "store/sessions.h"

#include <arpa/inet.h>
#include <strings.h>

#define EVERYTHING (~0u)
#define MAY_SEE_SYMBOLS (MAY_LIST_SYMBOLS | MAY_FETCH_SYMBOLS)

static const struct role {
	const char *name;
	permissions granted;
	bool may_be_in_url; // where proxies log it
} roles[] = {
	{ "submit", MAY_SUBMIT, true },
	{ "symbols", MAY_UPLOAD_SYMBOLS | MAY_SEE_SYMBOLS, true },
	{ "read", MAY_READ | MAY_SEE_SYMBOLS, false },
	{ "triage", MAY_READ | MAY_TRIAGE | MAY_SEE_SYMBOLS, false },
	{ "admin", EVERYTHING, false },
};

static const struct role *find_role(const char *name)
{
	for (size_t i = 0; name && i < COUNT_OF(roles); i++)
		if (strcmp(roles[i].name, name) == 0)
			return &roles[i];
	return NULL;
}

static const char *least_role_for(enum permission needed)
{
	size_t i = 0;
	while (i + 1 < COUNT_OF(roles) && !(roles[i].granted & needed))
		i++;
	return roles[i].name;
}

permissions role_permissions(const char *name)
{
	const struct role *role = find_role(name);
	return role ? role->granted : 0;
}

permissions permissions_of(const struct api *api, const struct token *token)
{
	if (api->no_auth)
		return EVERYTHING;
	return MAY_ANYONE | (api->open_submit ? MAY_SUBMIT : 0) | role_permissions(token->role) |
	       (token->may_download ? MAY_DOWNLOAD : 0);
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
	call->access.granted = EVERYTHING;
	return true;
}

static bool ask_for_token(struct call *call, const char *cause)
{
	const char *advice = "send 'Authorization: Bearer TOKEN'";
	if (call->route->needs == MAY_FETCH_SYMBOLS)
		advice = "write the server's URL as http://unspool:TOKEN@HOST";
	else if (call->route->needs == MAY_SUBMIT)
		advice = "give the URL a submit token, as ?key=TOKEN";
	response_header(call->response, "WWW-Authenticate", "Bearer");
	return respond_problem(call->response, 401,
			       "%s; %s. `unspool token create` makes a token, given the one in the "
			       "server's " ADMIN_TOKEN_FILE " file",
			       cause, advice);
}

static const char *why_a_token(const struct call *call)
{
	return call->route->needs == MAY_SUBMIT
		       ? "this needs a token, unless the server is started with --open-submit"
		       : "this needs a token";
}

static bool look_up(struct call *call, const struct credential *shown, struct token *token)
{
	struct error err;
	bool ok = shown->is_session
			  ? session_find(call->store, shown->secret, call->arena, token, &err)
			  : token_find(call->store, shown->secret, call->arena, token, &err);
	if (!ok)
		return respond_error(call->response, &err);
	return !shown->is_session || !token->name || require_own_page(call);
}

static bool admit_by_token(struct call *call)
{
	struct access *access = &call->access;
	*access = (struct access){ .is_fresh = true };
	if (call->route->needs == MAY_PROBE)
		return true;
	struct credential shown = find_credential(call);
	struct token token = call->request->bearer;
	if (shown.secret && !token.name && !look_up(call, &shown, &token))
		return false;
	const struct role *role = find_role(token.role);
	bool misplaced = role && shown.is_exposed && !role->may_be_in_url;

	// An open route ignores a bad token: a reporter that is refused does not try again.
	if (role && !misplaced) {
		access->token = token;
		access->is_session = shown.is_session;
	}
	access->granted = permissions_of(call->request->api, &access->token);
	if (access->granted & call->route->needs)
		return true;
	if (misplaced)
		return ask_for_token(call, "only submit and symbols tokens may be part of a URL");
	if (!role && shown.is_session)
		return ask_for_token(call, "the session has ended, or its token was revoked");
	if (!role)
		return ask_for_token(call, shown.secret ? "the token is not known, or was revoked"
							: why_a_token(call));
	return respond_problem(
		call->response, 403,
		"the token '%s' has the role %s, which does not allow this; use one that has the "
		"role %s%s",
		token.name, role->name, least_role_for(call->route->needs),
		call->route->needs == MAY_DOWNLOAD ? ", or that was made with --download" : "");
}

static bool admit(struct call *call)
{
	bool is_admitted = call->request->api->no_auth ? admit_locals(call) : admit_by_token(call);
	call->response->may_tell_trouble = call->access.granted & ~(MAY_ANYONE | MAY_SUBMIT);
	return is_admitted;
}

bool authorize(struct call *call)
{
	if (!admit(call))
		return false;
	// Caches know to keep out of what has an Authorization, but not of what has a cookie. And
	// without TLS, a browser does not say whose page is asking.
	if (call->access.is_session) {
		response_header(call->response, "Cache-Control", "private, no-store");
		response_header(call->response, "Cross-Origin-Resource-Policy", "same-origin");
	}
	return true;
}

// A request that came whole is spared the second look.
bool authorize_again(struct call *call)
{
	return !call->access.token.name || call->access.is_fresh || admit(call);
}
