// Guesses which pages the minidump writer will ask for, before any has been seen. A pipe shows each
// only once, and the heap before the stacks that say what is wanted from it. A plan belongs to one
// thread.
#pragma once

#include "base/vector.h"
#include "clients/capture/minidump.h"

struct range;

// Why a page is kept, most pressing first.
enum need {
	NEED_LANDMARK, // ELF headers, the vDSO, the code at each pc and glibc's last message
	NEED_CRASHED_STACK,
	NEED_MAIN_STACK,
	NEED_INNERMOST_FRAMES,
	NEED_STACK, // the rest of one, or what may be one
	NEED_MODULE,
	NEED_SMALL_HEAP, // small mappings, and the growing end of large ones
	NEED_LARGE_HEAP,
	NEED_NONE,
};

struct plan {
	VECTOR(struct range) ranges[NEED_NONE]; // each sorted and disjoint
	bool big_endian;
	bool may_have_aborted;
};

// The process needs no memory. If it has no threads, as when gdb leaves the notes for last, any
// page may matter. Returns false for want of memory; call plan_deinit either way.
bool plan_init(struct plan *plan, const struct capture_process *process, bool lists_files);
void plan_deinit(struct plan *plan);

enum need plan_need(const struct plan *plan, uint64_t address, struct bytes page,
		    bool starts_segment);
