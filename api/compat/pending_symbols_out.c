// Routes that are declared and not yet served.
#include "api/compat/compat.h"

void get_debuginfo(struct call *call)
{
	respond_problem(call->response, 501, "this route is not served yet");
}

void get_executable(struct call *call)
{
	respond_problem(call->response, 501, "this route is not served yet");
}

void get_section(struct call *call)
{
	respond_problem(call->response, 501, "this route is not served yet");
}

void prepare_symbolication(struct call *call)
{
	respond_problem(call->response, 501, "this route is not served yet");
}

void post_symbolication(struct call *call)
{
	respond_problem(call->response, 501, "this route is not served yet");
}

void get_breakpad_symbols(struct call *call)
{
	respond_problem(call->response, 501, "this route is not served yet");
}
