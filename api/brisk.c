// Which steps are sure to be short and not to block. A trip to the pool and back would cost several
// times as much as they do.
#include "api/credential.h"
#include "api/multipart.h"

#define MAX_BRISK_BODY (256 * KIB)

// Such a body is only copied, and stays in memory. A form or a query might hold a token to look up.
static bool is_plain_unwind(const struct request *request)
{
	return request->declared_size > 0 && request->declared_size <= MAX_BRISK_BODY &&
	       strcmp(request->method, "POST") == 0 &&
	       strcmp(request->target, "/api/v1/unwind") == 0 &&
	       !request_header(request, "Content-Encoding") &&
	       !is_multipart(request_header(request, "Content-Type"));
}

// An outage may have every thread of the pool waiting, and is just when these are wanted.
static bool is_easy_probe(const struct request *request)
{
	return strcmp(request->method, "GET") == 0 && request->declared_size == 0 &&
	       !request_header(request, "Transfer-Encoding") &&
	       (strcmp(request->target, "/healthz") == 0 ||
		(strcmp(request->target, "/readyz") == 0 &&
		 !store_is_in_touch(request->api->store, &(struct error){ 0 })));
}

static bool recall_bearer(struct request *request)
{
	const char *secret = find_bearer(request);
	return secret &&
	       token_recall(request->api->store, secret, &request->arena, &request->bearer);
}

bool api_step_is_brisk(struct request *request, bool ends_body)
{
	const struct spool_tally *spools = &request->spools;
	if (spools->is_memory_short || spools->open_files + spools->closed_files > 0)
		return false;
	if (request->phase == PHASE_WAITING)
		return request->call->ends_briskly && !request->completion.err.code;
	bool checks_access = !request->api->no_auth && (request->phase == PHASE_NEW || ends_body);
	return is_easy_probe(request) ||
	       (is_plain_unwind(request) && (!checks_access || recall_bearer(request)));
}
