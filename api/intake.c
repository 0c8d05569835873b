#include "api/intake.h"

void intake_deinit(struct intake *intake)
{
	filing_deinit(&intake->filing);
	crash_form_deinit(&intake->form);
}

static void release_intake(void *intake)
{
	intake_deinit(intake);
}

void intake_prepare(struct call *call, bool salvages)
{
	struct intake *intake = call_make_state(call, sizeof *intake, release_intake);
	if (intake)
		crash_form_open(&intake->form, call, salvages);
}

void intake_file(struct call *call, struct filing *filing, void (*resume)(struct call *call))
{
	const struct access *access = &call->access;
	filing->store = call->store;
	filing->pinned_product = access->token.product;
	filing->is_pressed = call->request->spools.is_memory_short && !filing->is_imported;
	if (!(access->granted & MAY_ADMINISTER))
		filing->sender = role_permissions(access->token.role) & MAY_SUBMIT
					 ? access->token.name
					 : OPEN_SENDER;
	call->other_memory += submission_spill_memory(&filing->submission);
	filing_start(filing, call_await(call, resume));
}
