// Jobs that are declared, and not built yet.
#include "store/jobs/batch.h"
#include "store/jobs/notify.h"
#include "store/jobs/retention.h"

#define PENDING(name)                                                                   \
	__attribute__((weak)) enum outcome name(struct worker *worker, struct job *job, \
						struct error *err)                      \
	{                                                                               \
		(void)worker, (void)job;                                                \
		error_set(err, ERR_UNSUPPORTED, "this job is not built yet");           \
		return OUTCOME_TROUBLE;                                                 \
	}

PENDING(alert_job)
PENDING(deliver_job)
PENDING(spikes_job)
PENDING(batch_job)
PENDING(reprocess_job)
PENDING(retention_job)
