// The pages that are kept of a core as it streams past. Each need has its own allowance of memory
// and then of a nameless scratch file, so that a heap cannot crowd out the stacks behind it, nor a
// full disk lose them. Zeros cost neither. A hoard belongs to one thread.
#pragma once

#include "base/buffer.h"
#include "clients/cli/core/plan.h"
#include "unwind/probe/probe.h"

struct hoard {
	VECTOR(struct holding) holdings;
	struct buffer memory;
	int scratch_fd;	    // -1 until it is needed, and if it cannot be had
	uint64_t disk_room; // what all the needs together may take; known once that was tried
	bool has_tried_disk;
	uint64_t scratch_size;
	struct bytes scratch; // once sealed
	struct {
		uint64_t memory, disk;
		bool has_overflowed;
	} used[NEED_NONE];
};

void hoard_init(struct hoard *hoard);
void hoard_deinit(struct hoard *hoard);

void hoard_offer(struct hoard *hoard, enum need need, uint64_t address, struct bytes page);

// Ends the offers, and shows `visit` all that was kept. The bytes last as long as the hoard.
void hoard_seal(struct hoard *hoard, void (*visit)(void *context, struct memory_range range),
		void *context);
