// Masks the pieces of the arguments and the environment that have strayed onto a stack. libc's
// string functions leave them in vector registers, which a signal or lazy binding then saves there.
// A redactor belongs to one thread.
#pragma once

#include "clients/capture/address_space.h"

#define REDACTION_LANE 16 // vector registers are saved in aligned pieces of this size

// Only as much of it as is used is ever touched.
struct redactor {
	struct range spared; // a message that was meant to be read
	uint64_t allowance;  // of bytes to search
	size_t size;
	uint8_t secrets[256 * KIB];
};

void redactor_init(struct redactor *redactor, const struct address_space *space);

// `address` is where the bytes lay, or 0 for a set of registers.
void redact(struct redactor *redactor, uint64_t address, uint8_t *bytes, size_t size);
