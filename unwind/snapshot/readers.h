// The readers of each format, and what they share. Private to this folder.
#pragma once

#include "unwind/snapshot/snapshot.h"

// Each seals the memory, and may leave the modules in any order.
bool minidump_read(struct snapshot *snapshot, struct bytes file, struct error *err);
bool core_read(struct snapshot *snapshot, struct bytes file, struct error *err);
bool json_snapshot_read(struct snapshot *snapshot, struct bytes file, struct error *err);
bool sentry_event_read(struct snapshot *snapshot, struct bytes file, struct error *err);

// These keep to the limits, with a warning. There is always room for the thread that crashed.
void snapshot_add_thread(struct snapshot *snapshot, const struct thread *thread, bool crashed);
bool snapshot_add_module(struct snapshot *snapshot, struct module module);
bool snapshot_add_mapping(struct snapshot *snapshot, struct mapping mapping);
void snapshot_add_memory(struct snapshot *snapshot, uint64_t address, struct bytes contents);
void snapshot_add_executable(struct snapshot *snapshot, uint64_t start, uint64_t end);
bool snapshot_add_annotation(struct snapshot *snapshot, struct bytes key, struct bytes value);

// For sorting address ranges.
int ranges_by_start(const void *left, const void *right);

// Call it after the last executable range has been added.
void snapshot_sort_executable(struct snapshot *snapshot);

// Both put the modules in order, so that they can be looked up until another is added.
void snapshot_settle_modules(struct snapshot *snapshot);
void snapshot_choose_main_module(struct snapshot *snapshot, uint64_t address_within);

// A copy in the arena, cut to `limit`; NULL if empty.
const char *snapshot_text(struct snapshot *snapshot, struct bytes text, size_t limit);

// Where an ELF header says that its segments lie, if it is at the start of a loaded module.
struct header_facts {
	uint64_t first_segment_end;
	uint64_t code, dynamic; // 0 if there is none
};

// Fills in a module's id, extent and entry from its ELF header, if the memory holds that.
// `facts` may be NULL.
bool module_read_header(struct snapshot *snapshot, struct module *module,
			struct header_facts *facts);

// Gathers the mappings into modules. The memory must be sealed.
void modules_from_mappings(struct snapshot *snapshot, uint64_t page_size);

// For a snapshot that does not state its byte order. Its modules must be in order.
bool snapshot_looks_big_endian(const struct snapshot *snapshot);

bool unsupported_cpu(struct error *err, const char *what, unsigned number);
