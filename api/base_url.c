#include "api/base_url.h"

#include <ctype.h>
#include <strings.h>

static bool is_authority(const char *text)
{
	size_t size = 0;
	while (isalnum((uint8_t)text[size]) || (text[size] && strchr("-._:[]", text[size])))
		size++;
	return size > 0 && size < 300 && text[size] == '\0';
}

const char *base_url(const struct call *call)
{
	const struct request *request = call->request;
	if (request->api->public_url)
		return request->api->public_url;
	const char *host = request_header(request, "Host") ?: "";
	bool is_tls = strcasecmp(request_header(request, "X-Forwarded-Proto") ?: "", "https") == 0;
	return arena_printf(call->arena, "%s://%s", is_tls ? "https" : "http",
			    is_authority(host) ? host : "localhost");
}
