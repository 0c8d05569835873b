#include "api/credential.h"

#include "api/cookie.h"
#include "base/base64.h"

#include <strings.h>

static const char *const key_parameters[] = { "key", "sentry_key" };

bool is_key_parameter(const char *name)
{
	for (size_t i = 0; i < COUNT_OF(key_parameters); i++)
		if (strcmp(name, key_parameters[i]) == 0)
			return true;
	return false;
}

// What follows "Scheme " in the header, or NULL.
static const char *after_scheme(const struct request *request, const char *header,
				const char *scheme)
{
	const char *value = request_header(request, header);
	size_t size = strlen(scheme);
	if (!value || strncasecmp(value, scheme, size) != 0 || value[size] != ' ')
		return NULL;
	return value + size + strspn(value + size, " ");
}

// Debuggers can be given nothing but the start of a URL, and turn its USER:PASSWORD@ into this. A
// browser would send it unasked, so it opens no route that changes anything.
static const char *from_basic(const struct call *call)
{
	const char *encoded = after_scheme(call->request, "Authorization", "Basic");
	struct bytes pair;
	if (!encoded || call->route->needs != MAY_FETCH_SYMBOLS ||
	    !base64_decode(call->arena, bytes_of_string(encoded), &pair))
		return NULL;
	struct bytes user = bytes_take_until(&pair, ':');
	return clean_text(call->arena, pair.size > 0 ? pair : user);
}

// Sentry sentry_key=KEY, sentry_version=7
static const char *from_sentry(const struct call *call)
{
	static const char label[] = "sentry_key=";
	const char *list = after_scheme(call->request, "X-Sentry-Auth", "Sentry")
				   ?: after_scheme(call->request, "Authorization", "Sentry");
	const char *key = list ? strstr(list, label) : NULL;
	if (!key)
		return NULL;
	key += strlen(label);
	return arena_printf(call->arena, "%.*s", (int)strcspn(key, ", "), key);
}

const char *find_bearer(const struct request *request)
{
	return after_scheme(request, "Authorization", "Bearer");
}

struct credential find_credential(const struct call *call)
{
	const char *secret = find_bearer(call->request) ?: from_basic(call);
	if (secret)
		return (struct credential){ .secret = secret };
	secret = from_sentry(call);
	for (size_t i = 0; i < COUNT_OF(key_parameters) && !secret; i++)
		secret = target_parameter(&call->target, key_parameters[i]);
	if (secret)
		return (struct credential){ .secret = secret, .is_exposed = true };
	secret = cookie_read(call);
	return (struct credential){ .secret = secret, .is_session = secret != NULL };
}
