#include "server/shedding.h"

#include "base/vector.h"

// As parts of a limit: what one round frees, and what counts as easing a shortage.
#define ROUND_SHARE 32
#define RELIEF_SHARE 4
// A few bytes of gzip take much room, so a crowd that stalls can fill it again and again. With each
// wave the stalled get half as long and twice as many go, or those in line behind them would give
// up.
#define MAX_WAVES 3
#define MAX_LULL 1000
#define LONG_UPLOAD (32 * MIB)

struct candidate {
	struct claim *claim;
	enum standing standing;
	uint64_t stake, harm;
};

static int worst_first(const void *first, const void *second)
{
	const struct candidate *a = first, *b = second;
	return COMPARE(a->standing, b->standing) ?: COMPARE(b->harm, a->harm);
}

static uint64_t round_size(const struct budget *budget, enum resource resource)
{
	return max_u64(budget_limit(budget, resource) / ROUND_SHARE, 1);
}

// What others would gain by its going.
static uint64_t stake_of(const struct budget *budget, const struct claim *claim,
			 enum resource resource)
{
	uint64_t held = claim->held.of[resource];
	if (claim->is_leader && resource != SOCKETS)
		return max_u64(held, round_size(budget, resource));
	return claim->has_pass && resource == MEMORY ? max_u64(held, PASS_SIZE) : held;
}

static void relieve(struct shedding *shedding, const struct budget *budget, enum resource resource,
		    uint64_t now)
{
	struct shortage *shortage = &shedding->shortages[resource];
	bool is_lasting = now - shortage->since > shedding_patience(shedding);
	VECTOR(struct candidate) candidates = { 0 };
	for (struct claim *claim = LIST_FIRST(&budget->claims); claim;
	     claim = LIST_NEXT(claim, peers)) {
		const struct pace *pace = &claim->pace;
		struct candidate candidate = {
			.claim = claim,
			.standing = pace->is_running ? pace_standing(pace, shedding->grace) : BRISK,
			.stake = stake_of(budget, claim, resource),
		};
		if (pace->is_running && pace->lag[STALLED] > shedding->grace >> shortage->waves)
			candidate.standing = STALLED;
		candidate.harm = (candidate.stake / KIB + 1) * (pace->lag[SLOW] + 1);
		if (candidate.stake > 0 && candidate.standing <= (is_lasting ? SLOW : STALLED))
			vector_push(&candidates, candidate); // short of memory, some will do
	}
	vector_sort(&candidates, worst_first);
	uint64_t freed = 0, wanted = round_size(budget, resource) << shortage->waves;
	for (size_t i = 0; i < candidates.count && freed < wanted; i++) {
		const struct candidate *candidate = &candidates.items[i];
		freed += candidate->stake;
		if (candidate->standing == STALLED)
			shortage->relief += candidate->claim->is_leader ? 0 : candidate->stake;
		shedding->shed(candidate->claim, resource);
	}
	vector_deinit(&candidates);
}

// Otherwise the line for the lead moves as fast as the server can work, and shedding gains nothing.
static bool are_leaders_held_up(const struct budget *budget)
{
	unsigned count = 0;
	for (const struct claim *claim = LIST_FIRST(&budget->claims); claim;
	     claim = LIST_NEXT(claim, peers))
		count += claim->is_leader &&
			 (claim->pace.is_running || claim->held.of[DISK] > LONG_UPLOAD);
	return count == MAX_LEADERS;
}

static void take_back_passes(struct shedding *shedding, const struct budget *budget)
{
	for (struct claim *claim = LIST_FIRST(&budget->claims); claim;
	     claim = LIST_NEXT(claim, peers))
		if (budget_is_pass_wasted(budget, claim))
			shedding->shed(claim, MEMORY);
}

static void note_shortage(struct shedding *shedding, const struct budget *budget,
			  enum resource resource, uint64_t now)
{
	struct shortage *shortage = &shedding->shortages[resource];
	if (now >= shortage->end)
		*shortage = (struct shortage){ .seen = now, .since = now };
	uint64_t passed = now - shortage->seen;
	if (are_leaders_held_up(budget))
		shortage->holdup += passed;
	else
		shortage->holdup -= min_u64(shortage->holdup, passed);
	shortage->seen = now;
	shortage->end = now + MAX_LULL;
	if (shortage->relief <= budget_limit(budget, resource) / RELIEF_SHARE)
		return;
	shortage->since = now;
	shortage->relief = 0;
	shortage->waves += resource != SOCKETS && shortage->waves < MAX_WAVES;
}

void shed_worst(struct shedding *shedding, const struct budget *budget, uint64_t now)
{
	for (enum resource resource = 0; resource < RESOURCE_COUNT; resource++) {
		if (!budget_is_awaited(budget, resource))
			continue;
		note_shortage(shedding, budget, resource, now);
		relieve(shedding, budget, resource, now);
		if (resource == MEMORY &&
		    shedding->shortages[MEMORY].holdup > shedding_patience(shedding))
			take_back_passes(shedding, budget);
	}
}
