// Compares Unspool's walk with the shadow stack, and prints what it finds as lines of JSON:
//
//     {"kind": "disagreement", ...}   once for each address and way of being wrong
//     {"kind": "kept", ...}           for each snapshot that was saved
//     {"kind": "totals", ...}         last
//
// It borrows the subject and the options' strings.
#pragma once

#include "base/interner.h"
#include "tests/oracle/shadow.h"
#include "tests/oracle/subject.h"

struct keeping {
	const char *folder;
	const char *place; // "libc.so.6+0x3a2b0": its first disagreement, or else its first visit
	unsigned long sample; // also keep every so-manyth distinct address; 0 for none
};

struct dispute {
	struct stack truth, walked;
};

struct judge {
	struct subject *subject;
	struct keeping keeping;
	struct buffer snapshot;
	struct dispute latest;
	VECTOR(struct dispute) open; // the unbroken run of disagreements up to now
	struct interner addresses, printed;
	bool has_kept_disagreement;
	uint64_t steps, described, deepest, saw_destination;
	uint64_t moves[MOVE_JUMP + 1], signals, threads; // counted by the caller
};

void judge_instruction(struct judge *judge, struct guest *guest, const struct context *context,
		       const struct shadow *shadow);
// On its way to the jump that has just landed here, the thread was between two stacks, and a walk
// that gave the one that it was going to is as right as one that gave the one that it was leaving.
void judge_landing(struct judge *judge, const struct context *context, const struct shadow *shadow);
// Prints the totals, and frees what the judge holds.
void judge_finish(struct judge *judge);
