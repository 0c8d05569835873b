// An entry of the list that the GDB JIT interface keeps: an ELF image, somewhere in memory, that
// describes generated code.
#pragma once

#include "unwind/probe/probe.h"

#define MAX_JIT_IMAGE_SIZE (64 * MIB)

struct gdb_entry {
	uint64_t image, size;
};

// False unless the entry leads to an ELF image for this process.
bool gdb_entry_find_image(const struct probe *probe, uint64_t address, struct gdb_entry *entry);
// False also if the size that it gives is too small for one, or past the limit.
bool gdb_entry_read(const struct probe *probe, uint64_t address, struct gdb_entry *entry);

typedef void range_visitor(void *context, struct address_range range);

// Visits each range of code that the image describes, having read only a little of it. That much is
// taken from `*allowance`. Returns false if a part is missing, or the allowance is spent.
bool gdb_entry_visit_code(const struct probe *probe, const struct gdb_entry *entry,
			  uint64_t *allowance, range_visitor *visit, void *context);
