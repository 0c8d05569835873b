#include "api/compat/submit.h"

#include "api/intake.h"

void prepare_submit(struct call *call)
{
	intake_prepare(call, true);
}

// Crashpad takes any status but 200 for a failure, and Firefox needs exactly this line.
static void acknowledge(struct call *call)
{
	const struct intake *intake = call->state;
	call->response->status = 200;
	call->response->content_type = "text/plain";
	buffer_printf(&call->response->body.memory, "CrashID=bp-%s\n", intake->filing.id.text);
}

void post_submit(struct call *call)
{
	struct intake *intake = call->state;
	if (crash_form_finish(&intake->form, &intake->filing.submission))
		filing_start(&intake->filing, call_await(call, acknowledge));
}
