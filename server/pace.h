// How far a client has fallen behind. Time counts only while the server is waiting for it, and the
// bytes that it moves make up for time past, never for time to come. Times are in milliseconds.
#pragma once

#include "base/bytes.h"

// Worst first. Each but the last has a rate, which a client must keep up to stand any better.
enum standing {
	STALLED,
	CRAWLING,
	SLOW,
	BRISK
};

// A zeroed one has no lag, and is stopped.
struct pace {
	bool is_running;
	uint64_t since;
	uint64_t lag[BRISK]; // behind each rate
};

// Brings it up to date, and says whether the client is waited for from now on.
static inline void pace_run(struct pace *pace, uint64_t now, bool is_running)
{
	for (enum standing standing = 0; pace->is_running && standing < BRISK; standing++)
		pace->lag[standing] += now - pace->since;
	pace->is_running = is_running;
	pace->since = now;
}

// The more that a client holds, the faster it has to be: it would hold it for longer.
static inline void pace_credit(struct pace *pace, uint64_t now, uint64_t size, uint64_t held)
{
	const uint64_t bytes_a_second[] = {
		[STALLED] = 128,
		[CRAWLING] = 2 * KIB,
		[SLOW] = min_u64(max_u64(held / 16, 16 * KIB), MIB),
	};
	pace_run(pace, now, pace->is_running);
	for (enum standing standing = 0; standing < BRISK; standing++)
		pace->lag[standing] -=
			min_u64(pace->lag[standing], size * 1000 / bytes_a_second[standing]);
}

static inline enum standing pace_standing(const struct pace *pace, uint64_t grace)
{
	enum standing standing = 0;
	while (standing < BRISK && pace->lag[standing] <= grace)
		standing++;
	return standing;
}
