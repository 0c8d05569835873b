// The memory that goes into a dump. Ranges are first asked for, in any order and overlapping
// freely, and then written at once, each byte only once. The list borrows its two arrays and
// belongs to one thread.
#pragma once

#include "clients/capture/address_space.h"
#include "clients/capture/output.h"
#include "clients/capture/redaction.h"

// Room in a list for the extra pieces that unreadable pages cut its ranges into.
#define MEMORY_LIST_SPARE 32

struct wanted_memory {
	struct range range;
	bool is_stack; // and so to be redacted
};

struct memory_list {
	struct wanted_memory *wanted;
	struct md_memory *written; // in order of address, from `lowest` round to before it
	size_t wanted_count, written_count, lowest;
	size_t capacity;	  // of each array; what does not fit is left out
	struct redactor redactor; // to be set up by the owner
	uint8_t chunk[64 * KIB];
};

void memory_list_want(struct memory_list *list, struct range range);
void memory_list_want_stack(struct memory_list *list, struct range range);

// Writes the list and then the memory, beginning with the range at `foremost`. It leaves out the
// pages that cannot be read, and the environment whoever asked for it.
struct md_location memory_list_write(struct memory_list *list, const struct address_space *space,
				     uint64_t foremost, struct output *out);

// Where the first written part of a range lies in the dump. Empty if there is none.
struct md_memory memory_list_find(const struct memory_list *list, struct range range);
