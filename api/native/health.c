#include "api/native/native.h"

void get_health(struct call *call)
{
	struct json_writer w = respond_json(call->response, 200);
	jw_object(&w, NULL);
	jw_string(&w, "status", "ok");
	jw_end_object(&w);
}
