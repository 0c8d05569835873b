// An entry of the list that libunwind's _U_dyn_register keeps. What these functions read is all
// that there is to know of an address, so a dump that holds as much gives the same answers.
#pragma once

#include "unwind/probe/probe.h"

#define MAX_DYN_OPERATIONS 65536 // of a procedure, counting one for each region

enum dyn_format {
	DYN_REGIONS,
	DYN_DEBUG_FRAME_TABLE,
	DYN_REMOTE_TABLE,
	DYN_EXIDX_TABLE,
	DYN_IP_OFFSET_TABLE,
	DYN_WIDE_REMOTE_TABLE,
};

struct dyn_entry {
	struct address_range code;
	enum dyn_format format;
	uint64_t name_address;
	struct bytes name; // may be empty
	bool is_sound;	   // so the rest can be used
	uint64_t regions;
	// A table is sorted pairs of offsets: to a function, and to its FDE.
	uint64_t pairs, pair_count;
	uint64_t code_origin, fde_origin; // what those count from
	uint64_t bias;			  // from the addresses in an FDE to the process's
};

// Reads only what it takes to say where the code lies, and returns false if that makes no sense.
bool dyn_entry_read_range(const struct probe *probe, uint64_t address, struct address_range *code);
bool dyn_entry_read(const struct probe *probe, uint64_t address, struct dyn_entry *entry);

static inline bool dyn_entry_has_functions(const struct dyn_entry *entry)
{
	return entry->format != DYN_REGIONS && entry->format != DYN_EXIDX_TABLE;
}

// One function of a table.
struct dyn_function {
	struct address_range code; // up to the next one
	struct memory_range cie, fde;
};

// Returns false if the table is damaged there. The code is empty if no function starts so low.
bool dyn_function_at(const struct probe *probe, const struct dyn_entry *entry, uint64_t address,
		     struct dyn_function *function);

enum dyn_tag {
	DYN_STOP,
	DYN_SAVE_REG,
	DYN_SPILL_FP_REL,
	DYN_SPILL_SP_REL,
	DYN_ADD,
	DYN_POP_FRAMES,
	DYN_LABEL_STATE,
	DYN_COPY_STATE,
	DYN_ALIAS,
};

struct dyn_operation {
	enum dyn_tag tag;
	unsigned target; // a register, by libunwind's number
	int32_t when;
	int64_t value;
};

struct dyn_region {
	uint64_t next;
	int32_t length; // in instructions; if negative, it is the last so many
	struct cursor operations;
};

// Takes the region's operations from `*allowance`, which is how a cycle ends.
bool dyn_region_read(const struct probe *probe, uint64_t address, uint64_t *allowance,
		     struct dyn_region *region);
// False after the last.
bool dyn_operation_next(const struct probe *probe, struct dyn_region *region,
			struct dyn_operation *operation);
