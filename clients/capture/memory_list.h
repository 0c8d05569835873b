// The memory that goes into a dump. Ranges are first asked for, in any order and overlapping
// freely, and then written at once, each byte only once. The list borrows its two arrays and
// belongs to one thread.
#pragma once

#include "clients/capture/address_space.h"
#include "clients/capture/output.h"

struct memory_list {
	struct range *wanted;
	struct md_memory *written; // in order of address
	size_t wanted_count, written_count;
	size_t capacity; // of each array; what does not fit is left out
	uint8_t chunk[64 * KIB];
};

void memory_list_want(struct memory_list *list, struct range range);

// Leaves out the pages that cannot be read, and the environment whoever asked for it.
struct md_location memory_list_write(struct memory_list *list, const struct address_space *space,
				     struct output *out);

// Where the first written part of a range lies in the dump. Empty if there is none.
struct md_memory memory_list_find(const struct memory_list *list, struct range range);
