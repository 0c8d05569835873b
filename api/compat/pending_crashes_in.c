// Routes that are declared and not yet served.
#include "api/compat/compat.h"

void post_sentry_minidump(struct call *call)
{
	respond_problem(call->response, 501, "this route is not served yet");
}

void prepare_envelope(struct call *call)
{
	respond_problem(call->response, 501, "this route is not served yet");
}

void post_envelope(struct call *call)
{
	respond_problem(call->response, 501, "this route is not served yet");
}
