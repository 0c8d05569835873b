// The message that a process died with, and what that shows. It lives in the snapshot's arena.
#pragma once

#include "unwind/analysis/delivery.h"

struct death_note {
	enum cause cause;
	const char *text; // valid UTF-8; may be NULL
};

// `reported` is the one that the reporter sent, or NULL.
struct death_note death_note_of(const struct snapshot *snapshot, const struct calls *calls,
				const struct delivery *delivery, const char *reported);
