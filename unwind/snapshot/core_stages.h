// The core reader a stage at a time, for a caller that never holds the whole file. The snapshot
// borrows the notes and the memory. For one thread.
#pragma once

#include "unwind/snapshot/snapshot.h"

// What is left to read of the list of mapped files.
struct core_files {
	struct cursor ranges, paths;
	size_t word_size;
	uint64_t offset_unit;
};

struct core {
	struct snapshot *snapshot;
	struct object object;
	const char *command;
	struct core_files files;
	struct bytes auxv;
	// From the auxiliary vector; 0 if absent.
	uint64_t entry, program_headers, loader, vdso, page_size, executable_name, random_bytes;
};

// Of the object, only the CPU, the byte order and the segments are used.
void core_begin(struct core *core, struct snapshot *snapshot, const struct object *object);
// These three may come in any order. The last warns if the snapshot's `size` is too small.
void core_read_notes(struct core *core, struct bytes notes);
void core_add_memory(struct core *core, struct memory_range range);
void core_check_size(const struct core *core);
// Seals the memory and finds the modules.
void core_finish(struct core *core);

// The path is as the core gives it, in the notes' bytes.
bool core_files_next(struct core_files *files, struct mapping *mapping);
// The registers in an NT_PRSTATUS note, and whatever follows them.
struct bytes core_status_registers(const struct core *core, struct bytes status);
