// What kind of failure the evidence shows, in plain words. Strings are static or live in the
// snapshot's arena.
#pragma once

#include "unwind/analysis/delivery.h"

struct diagnosis {
	enum cause cause;    // CAUSE_UNKNOWN where the evidence shows nothing
	const char *summary; // one sentence, without its full stop
	const char *message; // the program's or its runtime's own, as valid UTF-8; may be NULL
};

// `reported` is the message that the reporter sent as an annotation, or NULL.
struct diagnosis diagnose(const struct snapshot *snapshot, const struct calls *calls,
			  const struct delivery *delivery, const char *reported);
