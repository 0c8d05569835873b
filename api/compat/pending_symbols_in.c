// Routes that are declared and not yet served.
#include "api/compat/compat.h"

void prepare_symbol_form(struct call *call)
{
	respond_problem(call->response, 501, "this route is not served yet");
}

void post_symbol_form(struct call *call)
{
	respond_problem(call->response, 501, "this route is not served yet");
}

void get_symbol_status(struct call *call)
{
	respond_problem(call->response, 501, "this route is not served yet");
}

void create_upload(struct call *call)
{
	respond_problem(call->response, 501, "this route is not served yet");
}

void prepare_upload_content(struct call *call)
{
	respond_problem(call->response, 501, "this route is not served yet");
}

void put_upload_content(struct call *call)
{
	respond_problem(call->response, 501, "this route is not served yet");
}

void complete_upload(struct call *call)
{
	respond_problem(call->response, 501, "this route is not served yet");
}

void get_chunk_rules(struct call *call)
{
	respond_problem(call->response, 501, "this route is not served yet");
}

void prepare_chunks(struct call *call)
{
	respond_problem(call->response, 501, "this route is not served yet");
}

void post_chunks(struct call *call)
{
	respond_problem(call->response, 501, "this route is not served yet");
}

void prepare_assembly(struct call *call)
{
	respond_problem(call->response, 501, "this route is not served yet");
}

void post_assembly(struct call *call)
{
	respond_problem(call->response, 501, "this route is not served yet");
}
