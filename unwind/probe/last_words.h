// Finds what a runtime said as it gave up, in a process's memory and without any symbols.
#pragma once

#include "unwind/probe/probe.h"

#define MAX_LAST_WORDS_SIZE (2 * KIB)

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

// The message in a page, if that looks like the one that glibc keeps it in.
struct bytes abort_message_in(struct bytes page, bool big_endian);

// A C++ exception that the innermost frames of a 64-bit process point to. It may have been caught.
struct last_words find_exception(const struct probe *probe, uint64_t sp);

// "panicked at FILE:LINE:COLUMN:\nMESSAGE", which Rust's panic hook leaves on the stack.
struct last_words find_panic_message(const struct probe *probe, uint64_t sp);
