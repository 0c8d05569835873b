// A short name for a crash, which is the same for other crashes of the same bug, and the reasons
// for it. docs/grouping.md says how it is chosen. It lives in the snapshot's arena.
#pragma once

#include "unwind/analysis/delivery.h"

#define MAX_VERDICTS 48

enum verdict_reason {
	// Passed over.
	REASON_MACHINERY,
	REASON_CALLED_BY_MACHINERY,
	REASON_SIGNAL_HANDLER,
	REASON_HELPER,
	REASON_NO_MODULE,
	REASON_OUTSIDE_RECURSION,
	// Used.
	REASON_CULPRIT,
	REASON_PREFIX,
	REASON_RECURSION,
	REASON_PATH,
	REASON_LAST_RESORT,
};

struct call_verdict {
	const struct call *call;
	const char *name; // as it would stand in a signature
	enum verdict_reason reason;
};

struct signature {
	const char *text; // valid UTF-8
	// Innermost first, and a function once. Some that were passed over may be left out.
	struct call_verdict verdicts[MAX_VERDICTS];
	size_t verdict_count;
};

static inline bool reason_is_use(enum verdict_reason reason)
{
	return reason >= REASON_CULPRIT;
}

// As the report spells it.
const char *reason_name(enum verdict_reason reason);

void signature_make(struct signature *signature, const struct snapshot *snapshot,
		    const struct calls *calls, const struct delivery *delivery, enum cause cause);
