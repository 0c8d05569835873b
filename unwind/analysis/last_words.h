// Finds what a runtime said as it gave up, in a process's memory and without any symbols. The same
// search serves `unspool run`, to choose what goes into a dump, and the diagnosis, to read it back.
// No state; results point into what the probe gave.
#pragma once

#include "unwind/snapshot/snapshot.h"

#define MAX_LAST_WORDS_SIZE (2 * KIB)

struct probe {
	// The first piece of memory that can be had within the range, or an empty one. It must
	// last.
	struct memory_range (*view)(const void *context, uint64_t address, size_t size);
	const void *context;
	unsigned word_size;
	bool big_endian;
};

struct last_words {
	struct bytes text; // empty if there is none
	// Of an exception, whose text is its what().
	struct bytes mangled_type;
	uint64_t destructor;
	uint64_t catcher; // an address in the module that last caught it, or 0
	// All the memory, apart from the stack, that it takes to find this again.
	struct address_range evidence[8];
	size_t evidence_count;
};

// glibc's message for a failed assertion, a corrupt heap or an overrun buffer. `libc_end` is the
// end of the module that holds glibc, with or without its .bss.
struct last_words find_abort_message(const struct probe *probe, uint64_t libc_end);

// A C++ exception that the innermost frames of a 64-bit process point to. It may have been caught.
struct last_words find_exception(const struct probe *probe, uint64_t sp);

// "panicked at FILE:LINE:COLUMN:\nMESSAGE", which Rust's panic hook leaves on the stack.
struct last_words find_panic_message(const struct probe *probe, uint64_t sp);
