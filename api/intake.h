// The state of a call that brings a crash to be stored, whichever protocol it speaks.
#pragma once

#include "api/crash_form.h"

struct intake {
	struct crash_form form;
	struct filing filing;
};

// Makes an intake the call's state, and opens its form.
void intake_prepare(struct call *call, bool salvages);
// Stores the filing's submission under the caller's pin and quota, and goes on as call_await says.
void intake_file(struct call *call, struct filing *filing, void (*resume)(struct call *call));
// For one that is part of a larger state.
void intake_deinit(struct intake *intake);
