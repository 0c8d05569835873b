// What all connections may hold together, and whose turn it is when there is too little. It belongs
// to the loop's thread, and does no I/O.
//
// Each connection has a claim, which says what it holds and asks before it takes more. While under
// half of a limit is held, everyone goes ahead. Past that, those that hold little still do, up to
// three quarters, and the rest wait in line while TCP slows their senders. So that they cannot all
// wait for each other, the last quarter of memory is shared out as passes, and the leaders wait for
// no room at all. Either privilege lasts until there is room without it.
#pragma once

#include "server/pace.h"

#include <sys/queue.h>

// What a pass lets a claim add. Only a form's fields need so much: its files go to disk.
#define PASS_SIZE (2 * MIB)
// With only one, a long upload would hold up everyone else for as long as it took.
#define MAX_LEADERS 2

enum resource {
	MEMORY,
	DISK,
	FILES, // descriptors, other than sockets
	SOCKETS,
	RESOURCE_COUNT
};

struct holdings {
	uint64_t of[RESOURCE_COUNT];
};

// What a read or a step may take. How much memory or disk is known only afterwards.
struct wish {
	bool memory, disk;
	uint64_t files;
	enum {
		NO_STEP,
		BRIEF_STEP,
		BULK_STEP // one of many, so it leaves some threads to the others
	} thread;
};

// Claims in one line wait for the same thing, so none can go before the first.
enum line {
	NO_LINE,
	FOR_A_LITTLE_MEMORY,
	FOR_MEMORY,
	FOR_MUCH_MEMORY,
	FOR_A_LITTLE_DISK,
	FOR_DISK,
	FOR_FILES,
	FOR_BRIEF_STEP,
	FOR_BULK_STEP,
	LINE_COUNT
};

struct claim {
	struct holdings held;
	struct pace pace;
	bool has_pass, is_leader, is_stepping;
	uint64_t memory_before_pass;

	struct wish wish; // the latest
	enum line line;
	TAILQ_ENTRY(claim) link;
	LIST_ENTRY(claim) peers;
};

struct budget {
	struct holdings limits;
	struct holdings held; // leaving out what passes and the lead cover
	uint64_t disk_room;   // as last seen
	unsigned free_passes, leaders;
	unsigned threads, steps, bulk_steps;

	LIST_HEAD(, claim) claims;
	TAILQ_HEAD(, claim) lines[LINE_COUNT];
	bool is_socket_awaited; // that line is the kernel's
	unsigned turn;		// the line that is looked at first
	struct claim *called;	// it has left the front of its line, and is about to ask again
};

void budget_init(struct budget *budget, struct holdings limits, unsigned threads);

// The claim starts out zeroed, and stays its owner's.
void budget_add(struct budget *budget, struct claim *claim);
void budget_remove(struct budget *budget, struct claim *claim);

// Records what a claim holds now. That is never refused, since it has been taken already.
void budget_set(struct budget *budget, struct claim *claim, struct holdings held);
// Grants the wish, or puts the claim in line, where it keeps its place if it asks again.
bool budget_ask(struct budget *budget, struct claim *claim, struct wish wish);
// Whether it may read without asking.
bool budget_allows_reading(const struct budget *budget, const struct claim *claim);
void budget_leave_line(struct budget *budget, struct claim *claim);
void budget_end_step(struct budget *budget, struct claim *claim);

// A claim that was in line and should ask again at once, or NULL.
struct claim *budget_call_next(struct budget *budget);

// Whether what can be kept on disk should be, well before anyone has to wait.
bool budget_is_memory_short(const struct budget *budget, const struct claim *claim);
// For the disk, it is no more than there is room for.
uint64_t budget_limit(const struct budget *budget, enum resource resource);
bool budget_is_awaited(const struct budget *budget, enum resource resource);
// Whether the claim holds a pass that it cannot use until it leads, while newcomers wait for one.
bool budget_is_pass_wasted(const struct budget *budget, const struct claim *claim);
