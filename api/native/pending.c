// Routes that are declared, and not built yet.
#include "api/native/native.h"

#define PENDING(name)                                                                \
	__attribute__((weak)) void name(struct call *call)                           \
	{                                                                            \
		respond_problem(call->response, 501, "this route is not built yet"); \
	}

PENDING(list_missing_symbols)
PENDING(pin_symbols)
PENDING(unpin_symbols)
PENDING(list_fields)
PENDING(get_timeline)
PENDING(get_breakdown)
PENDING(get_comparison)
PENDING(list_groups)
PENDING(get_group)
PENDING(prepare_triage)
PENDING(patch_group)
PENDING(post_note)
PENDING(merge_groups)
PENDING(unmerge_groups)
PENDING(list_group_history)
PENDING(list_history)
PENDING(delete_crash)
PENDING(prepare_batch)
PENDING(post_reprocess)
PENDING(post_delete)
PENDING(list_jobs)
PENDING(get_job)
PENDING(cancel_job)
PENDING(prepare_webhook)
PENDING(post_webhook)
PENDING(list_webhooks)
PENDING(delete_webhook)
PENDING(test_webhook)
