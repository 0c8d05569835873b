// Chooses whom to cut off while others wait for what they hold. Stalled clients go first. Those
// that are only slow go once that has not been enough for a while, and one that keeps up never
// does, unless it blocks a pass while the leaders are held up. It belongs to the loop's thread, and
// does no I/O.
#pragma once

#include "server/budget.h"

struct shedding {
	uint64_t grace; // the lag that is forgiven, in milliseconds
	// Makes the claim's owner give up all that it holds, soon. It must not remove a claim.
	void (*shed)(struct claim *claim, enum resource resource);

	struct shortage {
		uint64_t seen, end; // it outlasts a moment in which nobody waits
		uint64_t since;	    // it began, or was last eased
		uint64_t relief;    // what the stalled have given up since then
		uint64_t holdup;    // how much longer the leaders have been held up than not
		unsigned waves;	    // of stalled clients, that have eased it and not ended it
	} shortages[RESOURCE_COUNT];
};

// To be called several times a second, with every pace up to date. Each round sheds only a little.
void shed_worst(struct shedding *shedding, const struct budget *budget, uint64_t now);

// How long a shortage may last before the slow are shed too, and those who wait are overdue.
static inline uint64_t shedding_patience(const struct shedding *shedding)
{
	return 2 * shedding->grace;
}
