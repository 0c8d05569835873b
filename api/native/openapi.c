#include "api/base_url.h"
#include "api/native/native.h"
#include "base/embed.h"

EMBED(openapi_text, "api/native/openapi.json");

void get_openapi(struct call *call)
{
	struct json_writer w = respond_json(call->response, 200);
	jw_object(&w, NULL);
	jw_array(&w, "servers");
	jw_object(&w, NULL);
	jw_string(&w, "url", base_url(call));
	jw_end_object(&w);
	jw_end_array(&w);
	buffer_printf(w.out, ",%s", openapi_text + strlen("{"));
}
