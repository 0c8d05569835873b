// Who the caller is, and how a browser exchanges a token for a cookie.
#include "api/base_url.h"
#include "api/cookie.h"
#include "api/native/native.h"
#include "api/native/typed.h"
#include "store/admin_token.h"
#include "store/sessions.h"

#define MAX_PASTED_LENGTH 1024

static const struct {
	const char *name;
	enum permission permission;
} abilities[] = {
	{ "submit", MAY_SUBMIT },
	{ "upload_symbols", MAY_UPLOAD_SYMBOLS },
	{ "read", MAY_READ },
	{ "download", MAY_DOWNLOAD },
	{ "triage", MAY_TRIAGE },
	{ "delete", MAY_DELETE },
	{ "administer", MAY_ADMINISTER },
};

static void respond_session(struct call *call, int status, const struct token *token)
{
	const struct api *api = call->request->api;
	permissions granted = permissions_of(api, token);
	struct json_writer w = respond_json(call->response, status);
	response_header(call->response, "Cache-Control", "no-store");
	jw_object(&w, NULL);
	jw_string(&w, "name", token->name);
	jw_string(&w, "role", token->role);
	jw_array(&w, "may");
	for (size_t i = 0; i < COUNT_OF(abilities); i++)
		if (granted & abilities[i].permission)
			jw_string(&w, NULL, abilities[i].name);
	jw_end_array(&w);
	if (granted & MAY_READ) {
		jw_object(&w, "server");
		jw_string(&w, "version", api_version);
		jw_string(&w, "url", base_url(call));
		jw_bool(&w, "open_submit", api->open_submit || api->no_auth);
		jw_end_object(&w);
	}
	jw_end_object(&w);
}

void get_session(struct call *call)
{
	respond_session(call, 200, &call->access.token);
}

static bool refuse(struct call *call, const char *cause)
{
	response_header(call->response, "WWW-Authenticate", "Bearer");
	return respond_problem(
		call->response, 401,
		"%s; sign in with one from `unspool token create`, or with the one in "
		"the server's " ADMIN_TOKEN_FILE " file",
		cause);
}

static bool identify(struct call *call, struct token *token)
{
	const json_t *body = typed_body(call, (const char *[]){ "token", "invitation", NULL });
	const char *secret, *invitation;
	struct error err;
	if (!body || !typed_text(call, body, "token", MAX_PASTED_LENGTH, &secret) ||
	    !typed_text(call, body, "invitation", MAX_PASTED_LENGTH, &invitation))
		return false;
	if (!secret == !invitation)
		return respond_problem(call->response, 400, "send either token or invitation");
	if (secret ? !token_find(call->store, secret, call->arena, token, &err)
		   : !session_end(call->store, SESSION_INVITATION, invitation, call->arena, token,
				  &err))
		return respond_error(call->response, &err);
	if (!token->name)
		return refuse(call, secret ? "the token is not known, or was revoked"
					   : "the link has been used or is over an hour old, so it "
					     "takes a token");
	return role_permissions(token->role) & MAY_READ ||
	       respond_problem(call->response, 403,
			       "a %s token cannot read crashes; sign in with one that has the role "
			       "read, triage or admin",
			       token->role);
}

void post_session(struct call *call)
{
	struct token token = { 0 };
	struct secret secret;
	struct error err;
	if (!require_own_page(call) || !identify(call, &token))
		return;
	if (!session_begin(call->store, &token, &secret, &err)) {
		respond_error(call->response, &err);
		return;
	}
	respond_session(call, 201, &token);
	cookie_write(call, secret.text);
}

void delete_session(struct call *call)
{
	const char *secret = cookie_read(call);
	struct token token;
	struct error err;
	if (secret && !require_own_page(call))
		return;
	if (secret &&
	    !session_end(call->store, SESSION_COOKIE, secret, call->arena, &token, &err)) {
		respond_error(call->response, &err);
		return;
	}
	respond_session(call, 200, &(struct token){ 0 });
	if (secret)
		cookie_write(call, NULL);
}
