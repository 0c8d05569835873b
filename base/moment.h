// Times that come from outside, in Unix seconds. No state.
#pragma once

#include "base/bytes.h"

// Reads RFC 3339, such as 2026-01-31T12:00:00Z or 2026-01-31T13:00:00.5+01:00.
bool moment_parse(const char *text, int64_t *seconds);

// Whether a crash can have been written then. A device with no clock starts in 1970, and some
// archives give every file 1980.
static inline bool moment_is_plausible(int64_t seconds, int64_t now)
{
	const int64_t year_2000 = 946684800;
	return seconds >= year_2000 && seconds <= now;
}
