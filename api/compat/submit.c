// POST /submit, as Crashpad, Breakpad, Electron and Firefox speak it, and Sentry's route for
// minidumps. They seldom send a crash twice, so it keeps whatever it is given, and waits for
// nothing but the disk.
#include "api/compat/compat.h"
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
	call->ends_briskly = true;
	if (crash_form_finish(&intake->form, &intake->filing.submission))
		intake_file(call, &intake->filing, acknowledge);
}
