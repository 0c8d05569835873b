#include "api/native/native.h"

__asm__(".pushsection .rodata\n"
	"openapi_text: .incbin \"api/native/openapi.json\"\n"
	".byte 0\n"
	".popsection");
extern const char openapi_text[] __attribute__((visibility("hidden")));

void get_openapi(struct call *call)
{
	buffer_text(respond_json(call->response, 200).out, openapi_text);
}
