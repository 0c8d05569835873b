#include "api/native/native.h"

void get_health(struct call *call)
{
	struct json_writer w = respond_json(call->response, 200);
	jw_object(&w, NULL);
	jw_string(&w, "status", "ok");
	jw_end_object(&w);
}

void get_readiness(struct call *call)
{
	struct error err;
	if (store_is_ready(call->store, &err))
		get_health(call);
	else
		respond_problem(call->response, 503, "%s", err.message);
}
