#include "api/intake.h"

static void release_intake(void *state)
{
	struct intake *intake = state;
	filing_deinit(&intake->filing);
	crash_form_deinit(&intake->form);
}

void intake_prepare(struct call *call, bool salvages)
{
	struct intake *intake = call_make_state(call, sizeof *intake, release_intake);
	if (intake && crash_form_open(&intake->form, call, salvages))
		intake->filing.store = call->store;
}
