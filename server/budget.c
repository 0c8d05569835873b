#include "server/budget.h"

#define LITTLE_MEMORY (512 * KIB) // enough for a compressed form on its way to disk
#define LITTLE_DISK_SHARE 512
// Enough to keep the pool busy. What a step takes is counted afterwards, so more would overshoot.
#define STEPS_PER_THREAD 4
#define SPARE_THREADS 2 // that bulk steps leave

void budget_init(struct budget *budget, struct holdings limits, unsigned threads)
{
	*budget = (struct budget){
		.limits = limits,
		.disk_room = INT64_MAX,
		.free_passes = (unsigned)min_u64(max_u64(limits.of[MEMORY] / 4 / PASS_SIZE, 1),
						 limits.of[SOCKETS]),
		.threads = threads,
	};
	for (enum line line = 0; line < LINE_COUNT; line++)
		TAILQ_INIT(&budget->lines[line]);
}

// How much of what it holds is left out of the budget's count.
static uint64_t covered(const struct claim *claim, enum resource resource)
{
	uint64_t held = claim->held.of[resource];
	if (claim->is_leader)
		return resource == MEMORY || resource == DISK ? held : 0;
	return claim->has_pass && resource == MEMORY
		       ? held - min_u64(held, claim->memory_before_pass)
		       : 0;
}

// A change to a claim's holdings or privileges lies between a count of -1 and one of 1.
static void count(struct budget *budget, const struct claim *claim, int sign)
{
	for (enum resource resource = 0; resource < RESOURCE_COUNT; resource++)
		budget->held.of[resource] +=
			(uint64_t)sign * (claim->held.of[resource] - covered(claim, resource));
}

static void set_privileges(struct budget *budget, struct claim *claim, bool has_pass, bool leads)
{
	count(budget, claim, -1);
	budget->free_passes += (unsigned)(claim->has_pass - has_pass);
	claim->has_pass = has_pass;
	claim->memory_before_pass = claim->held.of[MEMORY];
	budget->leaders += (unsigned)(leads - claim->is_leader);
	claim->is_leader = leads;
	count(budget, claim, 1);
}

uint64_t budget_limit(const struct budget *budget, enum resource resource)
{
	uint64_t limit = budget->limits.of[resource];
	return resource == DISK ? min_u64(limit, budget->held.of[DISK] + budget->disk_room) : limit;
}

static bool holds_little(const struct budget *budget, const struct claim *claim,
			 enum resource resource)
{
	return claim->held.of[resource] <=
	       (resource == DISK ? budget_limit(budget, DISK) / LITTLE_DISK_SHARE : LITTLE_MEMORY);
}

// Whether the claim could take more memory or disk with no privilege.
static bool has_room(const struct budget *budget, const struct claim *claim, enum resource resource)
{
	uint64_t held = budget->held.of[resource] + covered(claim, resource);
	return held <
	       budget_limit(budget, resource) / 4 * (holds_little(budget, claim, resource) ? 3 : 2);
}

static bool has_files(const struct budget *budget, uint64_t files)
{
	return files == 0 || budget->held.of[FILES] + files <= budget->limits.of[FILES];
}

static bool needs_privilege(const struct budget *budget, const struct claim *claim)
{
	if (claim->held.of[MEMORY] == 0) // it is between requests
		return false;
	// One that streams to disk needs a pass only for a moment, so a few serve for thousands.
	if (claim->has_pass && !claim->line && !claim->is_stepping &&
	    claim->held.of[MEMORY] <= min_u64(claim->memory_before_pass, LITTLE_MEMORY))
		return false;
	if (!has_room(budget, claim, MEMORY))
		return true;
	if (!claim->is_leader)
		return false;
	if (claim->line) // for a thread, and so it has yet to take what it was granted
		return true;
	return (claim->held.of[FILES] && budget->held.of[FILES] > budget->limits.of[FILES]) ||
	       ((claim->wish.disk || claim->held.of[DISK]) && !has_room(budget, claim, DISK));
}

void budget_set(struct budget *budget, struct claim *claim, struct holdings held)
{
	count(budget, claim, -1);
	claim->held = held;
	count(budget, claim, 1);
	if ((claim->has_pass || claim->is_leader) && !needs_privilege(budget, claim))
		set_privileges(budget, claim, false, false);
}

void budget_add(struct budget *budget, struct claim *claim)
{
	LIST_INSERT_HEAD(&budget->claims, claim, peers);
}

void budget_remove(struct budget *budget, struct claim *claim)
{
	budget_leave_line(budget, claim);
	budget_set(budget, claim, (struct holdings){ 0 });
	LIST_REMOVE(claim, peers);
}

static enum line line_for_memory(const struct budget *budget, const struct claim *claim)
{
	if (has_room(budget, claim, MEMORY))
		return NO_LINE;
	if (claim->has_pass)
		return covered(claim, MEMORY) <= PASS_SIZE ? NO_LINE : FOR_MUCH_MEMORY;
	return holds_little(budget, claim, MEMORY) ? FOR_A_LITTLE_MEMORY : FOR_MEMORY;
}

// The first thing that it wishes for and cannot simply take.
static enum line line_for_room(const struct budget *budget, const struct claim *claim,
			       struct wish wish)
{
	if (claim->is_leader)
		return NO_LINE;
	enum line line = wish.memory ? line_for_memory(budget, claim) : NO_LINE;
	if (!line && wish.disk && !has_room(budget, claim, DISK))
		line = holds_little(budget, claim, DISK) ? FOR_A_LITTLE_DISK : FOR_DISK;
	if (!line && !has_files(budget, wish.files))
		line = FOR_FILES;
	return line;
}

static enum line line_of(const struct budget *budget, const struct claim *claim)
{
	enum line line = line_for_room(budget, claim, claim->wish);
	if (line || claim->wish.thread == NO_STEP)
		return line;
	return claim->wish.thread == BULK_STEP ? FOR_BULK_STEP : FOR_BRIEF_STEP;
}

static bool is_for_pass(enum line line)
{
	return line == FOR_A_LITTLE_MEMORY || line == FOR_MEMORY;
}

static bool is_for_step(enum line line)
{
	return line == FOR_BRIEF_STEP || line == FOR_BULK_STEP;
}

// Whether there is a thread, a pass or the lead for the first in that line.
static bool can_serve(const struct budget *budget, enum line line)
{
	if (line == FOR_BRIEF_STEP)
		return budget->steps - budget->bulk_steps < STEPS_PER_THREAD * budget->threads;
	if (line == FOR_BULK_STEP)
		return budget->bulk_steps == 0 ||
		       budget->bulk_steps + SPARE_THREADS < budget->threads;
	return is_for_pass(line) ? budget->free_passes > 0 : budget->leaders < MAX_LEADERS;
}

void budget_leave_line(struct budget *budget, struct claim *claim)
{
	if (claim->line)
		TAILQ_REMOVE(&budget->lines[claim->line], claim, link);
	claim->line = NO_LINE;
}

bool budget_ask(struct budget *budget, struct claim *claim, struct wish wish)
{
	claim->wish = wish;
	enum line line = line_of(budget, claim);
	if (line && line == claim->line)
		return false;
	budget_leave_line(budget, claim);
	bool was_called = claim == budget->called;
	budget->called = NULL;
	for (; line; line = line_of(budget, claim)) {
		if (!can_serve(budget, line) ||
		    (!was_called && !TAILQ_EMPTY(&budget->lines[line]))) {
			claim->line = line;
			TAILQ_INSERT_TAIL(&budget->lines[line], claim, link);
			return false;
		}
		if (is_for_step(line))
			break;
		set_privileges(budget, claim, is_for_pass(line), !is_for_pass(line));
	}
	claim->is_stepping = wish.thread != NO_STEP;
	budget->steps += claim->is_stepping;
	budget->bulk_steps += wish.thread == BULK_STEP;
	return true;
}

void budget_end_step(struct budget *budget, struct claim *claim)
{
	claim->is_stepping = false;
	budget->steps--;
	budget->bulk_steps -= claim->wish.thread == BULK_STEP;
}

bool budget_allows_reading(const struct budget *budget, const struct claim *claim)
{
	return !line_for_room(budget, claim, (struct wish){ .memory = true });
}

// One that no longer waits for room, but would only wait for a thread, keeps its place. Or a whole
// line would go to and fro whenever a little room came and went.
static bool should_ask_again(const struct budget *budget, const struct claim *claim)
{
	enum line line = line_of(budget, claim);
	return (line != claim->line && !is_for_step(line)) || can_serve(budget, line);
}

// The lines take turns, so that a stream of newcomers cannot keep the passes from those whose
// memory they are waiting for.
struct claim *budget_call_next(struct budget *budget)
{
	budget->called = NULL;
	for (enum line i = 0; i < LINE_COUNT; i++) {
		enum line line = (i + budget->turn) % LINE_COUNT;
		struct claim *first = TAILQ_FIRST(&budget->lines[line]);
		if (!first || !should_ask_again(budget, first))
			continue;
		budget_leave_line(budget, first);
		if (!is_for_step(line))
			budget->turn = line + 1;
		return budget->called = first;
	}
	return NULL;
}

bool budget_is_memory_short(const struct budget *budget, const struct claim *claim)
{
	return claim->has_pass || budget->held.of[MEMORY] >= budget->limits.of[MEMORY] / 4;
}

bool budget_is_awaited(const struct budget *budget, enum resource resource)
{
	static const enum resource awaited[] = {
		[FOR_A_LITTLE_MEMORY] = MEMORY, [FOR_MEMORY] = MEMORY, [FOR_MUCH_MEMORY] = MEMORY,
		[FOR_A_LITTLE_DISK] = DISK,	[FOR_DISK] = DISK,     [FOR_FILES] = FILES,
	};
	for (enum line line = FOR_A_LITTLE_MEMORY; line < COUNT_OF(awaited); line++) {
		const struct claim *first = TAILQ_FIRST(&budget->lines[line]);
		if (awaited[line] == resource && first && line_of(budget, first) == line)
			return true;
	}
	// Replies are counted only once they have been made, so they can overrun the limit.
	return resource == SOCKETS
		       ? budget->is_socket_awaited
		       : resource == MEMORY && budget->held.of[MEMORY] > budget->limits.of[MEMORY];
}

bool budget_is_pass_wasted(const struct budget *budget, const struct claim *claim)
{
	return claim->has_pass && !TAILQ_EMPTY(&budget->lines[FOR_A_LITTLE_MEMORY]) &&
	       (claim->line == FOR_MUCH_MEMORY || claim->line == FOR_A_LITTLE_DISK ||
		claim->line == FOR_DISK);
}
