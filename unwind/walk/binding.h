// Decides which index, if any, describes each of a snapshot's modules. A binder serves one snapshot
// on one thread.
#pragma once

#include "unwind/index/index.h"
#include "unwind/jit/jit.h"
#include "unwind/walk/image_cache.h"

struct binder {
	struct snapshot *snapshot;
	struct symbol_source source;
	struct image_cache *images;
	struct jit jit;
	struct module *main; // until it has named its loader; may be NULL
	struct module *recent;
	size_t queries, namesake_queries, image_count;
	uint64_t image_bytes; // copied from memory so far
};

// The binder must not move afterwards. What it has bound outlives it.
void binder_init(struct binder *binder, struct snapshot *snapshot, const struct crash_input *input,
		 struct image_cache *images);
void binder_deinit(struct binder *binder);

// The module at an address, with its index and base filled in if there is one to be had; or NULL.
struct module *bound_module_at(struct binder *binder, uint64_t address);
// The same for an address that a thread is known to have run, which is worth a closer look.
struct module *running_module_at(struct binder *binder, uint64_t address);

// Until this is called, nothing that binding had to say of the module is in the report.
void module_gains_frames(struct binder *binder, struct module *module);
